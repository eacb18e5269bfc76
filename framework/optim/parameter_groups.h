#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/core/maps.h"

namespace tactus {

/// Other settings for the parameters whose names match a pattern.
struct ParameterGroup {
  std::vector<std::string> match;
  std::optional<double> lr;
  std::optional<double> weight_decay;

  void declare(OptionSet& options);
};

namespace detail {

/// Patterns for biases and the weights of normalisation layers, in their usual spellings.
std::vector<std::string> usual_no_decay_patterns();

/// The first group that matches the name, or an empty one.
ParameterGroup group_of(const std::vector<ParameterGroup>& groups, const std::string& name);

/// A pattern that matches no parameter, and is not one of the usual ones, is probably misspelt. It
/// is an InputError.
void check_patterns_match(const std::vector<ParameterGroup>& groups,
                          const std::vector<std::string>& no_decay, const TensorMap& parameters);

}  // namespace detail
}  // namespace tactus
