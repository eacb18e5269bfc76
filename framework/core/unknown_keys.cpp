#include "core/unknown_keys.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>

#include "core/environment.h"
#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

void refuse_unknown_keys(const nlohmann::json& object, const std::vector<std::string>& known,
                         const std::string& place) {
  constexpr const char* kVariable = "TACTUS_IGNORE_KEYS";
  if (!object.is_object()) return;
  const std::vector<std::string> ignored = split(variable_or(kVariable), ',');
  std::vector<std::string> unknown;
  for (const auto& [key, value] : object.items()) {
    if (value.is_null() || key.starts_with('_') || key.starts_with("tactus_") ||
        matches_any(known, key) || std::ranges::count(ignored, key) > 0) {
      continue;
    }
    unknown.push_back(excerpt(key));
  }
  if (unknown.empty()) return;
  const bool is_one = unknown.size() == 1;
  throw InputError(std::format(
      "{}: {} {} not supported, and may change what the model computes. If you know that {} not, "
      "list {} in the environment variable {}",
      place, brief_list(unknown), is_one ? "is a key that is" : "are keys that are",
      is_one ? "it does" : "they do", is_one ? "it" : "them between commas", kVariable));
}

}  // namespace tactus::detail
