#pragma once

#include <ATen/core/grad_mode.h>

#include <vector>

#include "tactus/nn/embedding.h"
#include "tactus/nn/linear.h"
#include "tactus/nn/norms.h"

// The modules that hold parameters, and what is done to all those of a model.
namespace tactus::nn {

/// Those of each Linear and Embedding in a module, in the order of its parameters.
std::vector<Weight*> weights_of(torch::nn::Module& module);

/// Until the end of the scope, the weights of a module compute without their adapters. No gradients
/// are recorded meanwhile, since a later backward pass would recompute with the adapters on.
class AdaptersOff {
 public:
  explicit AdaptersOff(torch::nn::Module& module);
  AdaptersOff(const AdaptersOff&) = delete;
  AdaptersOff& operator=(const AdaptersOff&) = delete;
  ~AdaptersOff();

 private:
  at::NoGradGuard no_gradients_;
  /// Those that no outer scope has switched off.
  std::vector<Weight*> weights_;
};

}  // namespace tactus::nn
