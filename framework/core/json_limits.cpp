#include "core/json_limits.h"

#include <algorithm>
#include <format>
#include <vector>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

template <class Json>
Json parse_measured(std::string_view text, const std::string& place) {
  try {
    return Json::parse(text);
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

}  // namespace

JsonSize measure_json(std::string_view text, const std::string& place) {
  JsonSize size;
  std::vector<std::int64_t> keys_of_open;
  bool in_string = false;
  char previous = ' ';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (in_string) {
      in_string = c != '"';
      if (c == '\\') ++at;
      continue;
    }
    if (c == ' ' || c == '\t' || c == '\n' || c == '\r') continue;
    in_string = c == '"';
    const bool closes = c == ']' || c == '}';
    if (!closes && (previous == '[' || previous == '{' || previous == ',')) ++size.values;
    previous = c;
    if (c == '[' || c == '{') keys_of_open.push_back(0);
    if (keys_of_open.size() > kDeepestJson) {
      throw InputError(std::format("{}: JSON nested deeper than {}", place, kDeepestJson));
    }
    if (keys_of_open.empty()) continue;
    if (c == ':') size.keys = std::max(size.keys, ++keys_of_open.back());
    if (closes) keys_of_open.pop_back();
  }
  return size;
}

void check_value_count(std::int64_t values, std::int64_t most, const std::string& place,
                       std::string_view whole) {
  if (values <= most) return;
  throw InputError(std::format("{}: it has {} JSON values, and the limit for {} is {}", place,
                               with_commas(values), whole, with_commas(most)));
}

nlohmann::json parse_document(std::string_view text, const std::string& place) {
  check_value_count(measure_json(text, place).values, kMostValuesInFile, place, "a whole file");
  return parse_measured<nlohmann::json>(text, place);
}

nlohmann::json parse_record(std::string_view text, const std::string& place) {
  check_value_count(measure_json(text, place).values, kMostValuesInRecord, place, "a record");
  return parse_measured<nlohmann::json>(text, place);
}

nlohmann::ordered_json parse_in_order(std::string_view text, const std::string& place) {
  return parse_measured<nlohmann::ordered_json>(text, place);
}

}  // namespace tactus::detail
