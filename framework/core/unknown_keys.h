#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace tactus::detail {

/// Throws an InputError, which begins with `place`, if an object of another program's file has keys
/// that match none of the patterns. These pass too: a null, a key of Tactus, a private one that
/// begins with "_", and those that the user lists in TACTUS_IGNORE_KEYS.
void refuse_unknown_keys(const nlohmann::json& object, const std::vector<std::string>& known,
                         const std::string& place);

}  // namespace tactus::detail
