#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>
#include <vector>

#include "tactus/optim/optimizer.h"

// Loading copies into an optimizer's state(), which a user's may not make until it takes a step.
namespace tactus::detail {

/// If `stored` has more than the optimizer's state(), has it take a step with the parameters that
/// this is for, and takes back all else that the step did.
void make_lazy_state(Optimizer& optimizer, const TensorMap& parameters, const TensorMap& stored);

/// Finds out, as training goes, whether that will be enough.
class LazyStateCheck {
 public:
  LazyStateCheck(const Optimizer& optimizer, TensorMap parameters);

  /// While the parameters still have their gradients. An InputError if a checkpoint of the state
  /// could not be loaded.
  void after_step();

 private:
  /// Null if there is nothing to check.
  const Optimizer* optimizer_;
  /// The parameters that have not had a gradient yet.
  TensorMap waiting_;
  bool has_begun_ = false;
  std::map<std::string, std::vector<std::int64_t>> shapes_;
};

}  // namespace tactus::detail
