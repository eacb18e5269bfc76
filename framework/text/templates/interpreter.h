#pragma once

#include <ctime>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/templates/limits.h"
#include "text/templates/syntax.h"

namespace tactus::detail::jinja {

struct Variable {
  std::string_view name;
  Value value;
};

struct Output {
  std::string text;
  /// The bytes that `{% generation %}` blocks wrote.
  std::vector<std::pair<std::size_t, std::size_t>> generated;
  /// The offset of such a block that wrote into a value, where its bytes cannot be followed.
  std::optional<std::size_t> lost_block;
  /// What it took, as Limits counts.
  std::size_t steps = 0;
};

/// Changes neither argument, so threads may share them. Every Failure has a place.
Output run(const Program& program, std::span<const Variable> variables, const Limits& limits,
           const std::tm& now);

}  // namespace tactus::detail::jinja
