#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "recipe/memory_check.h"

// What `check` says of memory.
namespace tactus::detail {

/// Each row's label and text.
std::vector<std::pair<std::string, std::string>> memory_rows(const MemoryCheck& check);
/// What is unknown is null.
nlohmann::json memory_json(const MemoryCheck& check);

}  // namespace tactus::detail
