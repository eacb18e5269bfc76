#include "tactus/train/eval_mode_guard.h"

#include <torch/nn/module.h>

namespace tactus {

EvalModeGuard::EvalModeGuard(torch::nn::Module& module)
    : module_(module), was_training_(module.is_training()) {
  for (const auto& submodule : module.modules(/*include_self=*/false)) {
    submodules_.emplace_back(submodule, submodule->is_training());
  }
  module.eval();
}

EvalModeGuard::~EvalModeGuard() {
  // train() also sets a module's children, which come later in the list and correct that.
  module_.train(was_training_);
  for (const auto& [submodule, was_training] : submodules_) submodule->train(was_training);
}

}  // namespace tactus
