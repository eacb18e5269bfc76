#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

struct WrittenCall {
  /// Empty for a call that is begun and cannot be read.
  std::string name;
  nlohmann::json arguments = nlohmann::json::object();
  /// Each argument is a string that may spell any value, as in XML.
  bool is_untyped = false;

  /// Whether it has that one's name, and its arguments as JSON values.
  bool is_same_as(const WrittenCall& expected) const;
};

/// The calls in a text, in any of the forms that docs/reference/rewards.md lists.
std::vector<WrittenCall> tool_calls_in(std::string_view text);

}  // namespace tactus::detail
