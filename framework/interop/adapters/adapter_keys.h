#pragma once

#include <nlohmann/json.hpp>
#include <string>

// What the keys of PEFT's adapter_config.json ask for; docs/reference/adapters.md has each verdict.
namespace tactus::detail {

/// Throws an InputError that names the first key which is set and which Tactus cannot honour.
void check_adapter_keys(const nlohmann::json& stored, const std::string& origin);

/// Whether PEFT would put factors on the module with this path.
bool is_targeted(const nlohmann::json& stored, const std::string& module,
                 const std::string& origin);

}  // namespace tactus::detail
