#pragma once

#include <string>
#include <string_view>

// How the figures of an evaluation are named for people and in files.
namespace tactus::detail {

inline constexpr const char* kNextTokenAccuracy = "next_token_accuracy";

/// A language model gives its next-token accuracy also as "accuracy", by which recipes and scripts
/// know it. People would take that for the share of right answers, so they get only the full name.
/// `figures` is a map or a JSON object. Returns whether it was a language model's.
template <class Figures>
bool spell_out_accuracy(Figures& figures) {
  if (!figures.contains("accuracy") || !figures.contains("bits_per_byte")) return false;
  figures[kNextTokenAccuracy] = figures.at("accuracy");
  figures.erase("accuracy");
  return true;
}

/// In JSON, a score's standard error is beside it, under its name with this ending.
inline constexpr const char* kStandardErrorEnding = "_stderr";

template <class Figures>
bool is_standard_error(const std::string& key, const Figures& figures) {
  const std::string_view ending = kStandardErrorEnding;
  return key.ends_with(ending) && figures.contains(key.substr(0, key.size() - ending.size()));
}

}  // namespace tactus::detail
