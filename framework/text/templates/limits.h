#pragma once

#include <cstddef>

namespace tactus::detail::jinja {

/// What one rendering may use.
struct Limits {
  /// A step is an expression, a statement, an item that is visited or 16 bytes that are read.
  std::size_t steps = 50'000'000;
  /// All the values that are made, and the output.
  std::size_t bytes = std::size_t{256} << 20;
};

/// Of all the renderings that finding one chat's answers takes.
inline constexpr std::size_t kMostStepsForAnswers = 500'000'000;
inline constexpr std::size_t kLongestTemplate = std::size_t{1} << 20;
/// Of brackets and blocks in a template, and of lists and dicts in a value.
inline constexpr int kDeepestNesting = 100;
/// Of expressions and statements under way, which bounds the stack.
inline constexpr int kDeepestEvaluation = 400;

}  // namespace tactus::detail::jinja
