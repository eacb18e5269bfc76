#pragma once

#include <format>
#include <nlohmann/json.hpp>
#include <string>

#include "tactus/core/errors.h"

// For reading the members of a tokenizer.json.
namespace tactus::detail {

inline std::string type_in(const nlohmann::json& settings) {
  return settings.at("type").get<std::string>();
}

/// Unlike json::value(), it takes null for an absent key.
template <class T>
T setting_or(const nlohmann::json& settings, const char* key, T fallback) {
  const auto found = settings.find(key);
  return found == settings.end() || found->is_null() ? std::move(fallback) : found->get<T>();
}

[[noreturn]] inline void fail_unsupported(std::string_view key, const nlohmann::json& value) {
  throw InputError(std::format("{} is {:.100}, which is not supported", key, value.dump()));
}

/// Stops a file whose steps would multiply a text's length until the memory is full.
inline void check_growth(std::size_t before, std::size_t after) {
  constexpr std::size_t kMostGrowth = 32;
  constexpr std::size_t kAllowance = 1024;
  if (after <= (kMostGrowth * before) + kAllowance) return;
  throw InputError(std::format("the tokenizer makes the text over {} times as long", kMostGrowth));
}

/// The components of a "Sequence" in order, or else the one component. Null has none.
inline std::vector<const nlohmann::json*> components_in(const nlohmann::json& settings,
                                                        const char* list) {
  constexpr std::size_t kMostComponents = 16;
  if (settings.is_null()) return {};
  if (type_in(settings) != "Sequence") return {&settings};
  std::vector<const nlohmann::json*> all;
  for (const nlohmann::json& item : settings.at(list)) {
    for (const nlohmann::json* const component : components_in(item, list)) {
      all.push_back(component);
    }
  }
  if (all.size() <= kMostComponents) return all;
  throw InputError(
      std::format("it has {} steps, and the limit is {}", all.size(), kMostComponents));
}

}  // namespace tactus::detail
