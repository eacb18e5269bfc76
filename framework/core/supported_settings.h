#pragma once

#include <nlohmann/json.hpp>
#include <string>

// For the settings in other programs' JSON files.
namespace tactus::detail {

/// Null unless the value is an object with that key.
nlohmann::json member(const nlohmann::json& object, const std::string& key);

/// Whether a value is other than null, false or empty.
bool is_set(const nlohmann::json& value);

/// Throws an InputError that names a key of `stored`, with its value.
[[noreturn]] void refuse_setting(const nlohmann::json& stored, const std::string& key,
                                 const std::string& origin);

/// Throws an InputError that names the first key of `supported` that has another value in `stored`.
/// One that is absent or null counts as the same.
void expect_settings(const nlohmann::json& stored, const nlohmann::json& supported,
                     const std::string& origin);

}  // namespace tactus::detail
