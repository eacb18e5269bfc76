#include "train/step/turn_scope.h"

#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {

std::map<std::string, std::vector<at::Tensor>> idle_parameters(
    const AlternatingOptimizer& optimizer, const TensorMap& parameters) {
  std::map<std::string, std::vector<at::Tensor>> idle;
  std::vector<std::string> left_out;
  for (const auto& [name, parameter] : parameters) {
    bool has_turn = false;
    for (const Turn& turn : optimizer.turns()) {
      if (matches_any(turn.match, name)) {
        has_turn = true;
      } else {
        idle[turn.name].push_back(parameter);
      }
    }
    if (!has_turn && parameter.requires_grad()) left_out.push_back(name);
  }
  if (left_out.empty()) return idle;
  throw InputError(std::format(
      "no turn of the optimizer trains {}; add them to one, or freeze them", brief_list(left_out)));
}

TurnScope::TurnScope(const std::vector<at::Tensor>& idle) {
  for (const at::Tensor& parameter : idle) {
    if (parameter.requires_grad()) frozen_.push_back(parameter.set_requires_grad(false));
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): they required gradients before
TurnScope::~TurnScope() {
  for (const at::Tensor& parameter : frozen_) parameter.set_requires_grad(true);
}

}  // namespace tactus::detail
