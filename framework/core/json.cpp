#include "tactus/core/json.h"

#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/text_file.h"

namespace tactus::detail {

nlohmann::json parse_json_object(std::string_view text, const std::filesystem::path& file) {
  constexpr int kDeepest = 100;
  const auto limit_depth = [&](int depth, auto /*event*/, const auto& /*value*/) {
    if (depth <= kDeepest) return true;
    throw InputError(std::format("{}: JSON nested deeper than {}", file.string(), kDeepest));
  };
  try {
    nlohmann::json value = nlohmann::json::parse(text, limit_depth);
    if (!value.is_object()) throw InputError(file.string() + ": expected a JSON object");
    return value;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    throw InputError(
        std::format("{}: bad JSON:{}", file.string(), message.substr(message.find(']') + 1)));
  }
}

nlohmann::json read_json_object(const std::filesystem::path& file) {
  return parse_json_object(read_text(file), file);
}

std::string json_text(const nlohmann::json& value) {
  return value.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace tactus::detail
