#include "tactus/core/json.h"

#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/text_file.h"

namespace tactus::detail {

nlohmann::json parse_json(std::string_view text, const std::string& place) {
  constexpr int kDeepest = 100;
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++at;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kDeepest) {
      throw InputError(std::format("{}: JSON nested deeper than {}", place, kDeepest));
    }
  }
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    std::string cause = error.what();
    cause = cause.substr(cause.find(']') + 1, 300);
    constexpr std::string_view kOnlyLine = "line 1, ";
    if (const std::size_t at = cause.find(kOnlyLine);
        at != std::string::npos && text.find('\n') == std::string_view::npos) {
      cause.erase(at, kOnlyLine.size());
    }
    throw InputError(std::format("{}: bad JSON:{}", place, cause));
  }
}

nlohmann::json parse_json_object(std::string_view text, const std::filesystem::path& file) {
  nlohmann::json value = parse_json(text, file);
  if (!value.is_object()) throw InputError(file.string() + ": expected a JSON object");
  return value;
}

nlohmann::json read_json_object(const std::filesystem::path& file) {
  return parse_json_object(read_text(file), file);
}

std::string json_line(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string json_text(const nlohmann::json& value) {
  return value.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace tactus::detail
