#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace tactus::detail {

/// Parses a JSON object. Anything else is an InputError that names `file` and the place.
nlohmann::json parse_json_object(std::string_view text, const std::filesystem::path& file);
nlohmann::json read_json_object(const std::filesystem::path& file);

/// The contents of a JSON file for people to read too.
std::string json_text(const nlohmann::json& value);

}  // namespace tactus::detail
