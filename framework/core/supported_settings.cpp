#include "core/supported_settings.h"

#include <format>

#include "core/json.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

using nlohmann::json;

json member(const json& object, const std::string& key) {
  return object.contains(key) ? object[key] : json();
}

bool is_set(const json& value) { return !value.empty() && value != false && value != json(""); }

void refuse_setting(const json& stored, const std::string& key, const std::string& origin) {
  throw InputError(std::format("{}: {:.100} is {:.200}, which is not supported", origin, key,
                               json_line(member(stored, key))));
}

void expect_settings(const json& stored, const json& supported, const std::string& origin) {
  for (const auto& [key, value] : supported.items()) {
    json given = member(stored, key);
    if (given.contains("content")) given = member(given, "content");
    if (given.is_null() || given == value) continue;
    throw InputError(std::format("{}: {} is {}, and only {} is supported", origin, key,
                                 json_line(given).substr(0, 100), value.dump()));
  }
}

}  // namespace tactus::detail
