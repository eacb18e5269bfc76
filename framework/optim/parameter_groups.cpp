#include "tactus/optim/parameter_groups.h"

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/strings.h"

namespace tactus {

void ParameterGroup::declare(OptionSet& options) {
  options.add("match", match, "Patterns of parameter names, such as `bert.embeddings.*`.")
      .required();
  options.add("lr", lr, "The group's learning rate.").at_least(0).by_default("the optimizer's");
  options.add("weight_decay", weight_decay, "The group's decay. It overrides `no_decay`.")
      .at_least(0)
      .by_default("the optimizer's");
}

namespace detail {

std::vector<std::string> usual_no_decay_patterns() {
  return {"*bias", "*LayerNorm*", "*layer_norm*", "*norm.weight", "*.gamma", "*.beta"};
}

ParameterGroup group_of(const std::vector<ParameterGroup>& groups, const std::string& name) {
  const auto found = std::ranges::find_if(
      groups, [&](const ParameterGroup& group) { return matches_any(group.match, name); });
  return found != groups.end() ? *found : ParameterGroup{};
}

void check_patterns_match(const std::vector<ParameterGroup>& groups,
                          const std::vector<std::string>& no_decay, const TensorMap& parameters) {
  std::vector<std::string> names;
  for (const auto& [name, parameter] : parameters) names.push_back(name);
  const auto check = [&](std::string_view key, const std::string& pattern) {
    if (std::ranges::any_of(names, [&](const auto& name) { return matches(pattern, name); })) {
      return;
    }
    throw InputError(std::format("optimizer.{}: \"{}\" matches no parameter; the model has {}", key,
                                 pattern, brief_list(names)));
  };
  for (const ParameterGroup& group : groups) {
    for (const std::string& pattern : group.match) check("groups", pattern);
  }
  const std::vector<std::string> usual = usual_no_decay_patterns();
  for (const std::string& pattern : no_decay) {
    if (std::ranges::find(usual, pattern) == usual.end()) check("no_decay", pattern);
  }
}

}  // namespace detail
}  // namespace tactus
