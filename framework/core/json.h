#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace tactus::detail {

/// What is not valid, or nested deeper than 100, is an InputError that begins with `place`.
nlohmann::json parse_json(std::string_view text, const std::string& place);

/// Parses a JSON object. Anything else is an InputError that names `file` and the place.
nlohmann::json parse_json_object(std::string_view text, const std::filesystem::path& file);
nlohmann::json read_json_object(const std::filesystem::path& file);

/// The contents of a JSON file for people to read too.
std::string json_text(const nlohmann::json& value);
/// The same on one line, without its end.
std::string json_line(const nlohmann::json& value);

}  // namespace tactus::detail
