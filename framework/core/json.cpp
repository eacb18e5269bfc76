#include "core/json.h"

#include "core/json_limits.h"
#include "core/text_file.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

nlohmann::json parse_json(std::string_view text, const std::string& place) {
  return parse_document(text, place);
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
