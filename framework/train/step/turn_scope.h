#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>
#include <vector>

#include "tactus/optim/alternating.h"

namespace tactus::detail {

/// For each turn, the parameters that sit it out. A trainable one that sits out all is an
/// InputError.
std::map<std::string, std::vector<at::Tensor>> idle_parameters(
    const AlternatingOptimizer& optimizer, const TensorMap& parameters);

/// Freezes a turn's idle parameters while it lives, so that no pass computes their gradients.
class TurnScope {
 public:
  explicit TurnScope(const std::vector<at::Tensor>& idle);
  TurnScope(const TurnScope&) = delete;
  TurnScope& operator=(const TurnScope&) = delete;
  ~TurnScope();

 private:
  std::vector<at::Tensor> frozen_;
};

}  // namespace tactus::detail
