#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <format>
#include <string>
#include <vector>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/maps.h"

namespace tactus::detail {

/// Throws an InputError that begins with `place` if a pattern matches no parameter.
inline void check_each_matches(const std::vector<std::string>& patterns,
                               const TensorMap& parameters, std::string_view place) {
  std::vector<std::string> names;
  for (const auto& [name, parameter] : parameters) names.push_back(name);
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(names, std::bind_front(matches, pattern))) continue;
    throw InputError(std::format("{}: \"{}\" matches no parameter; the model has {}", place,
                                 pattern, brief_list(names)));
  }
}

}  // namespace tactus::detail
