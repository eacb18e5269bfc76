#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace torch::nn {
class Module;
}

namespace tactus {

/// Puts a module in eval mode until the end of the scope, then gives each submodule back its own
/// mode: one that was held in eval mode while the rest trained stays so.
class EvalModeGuard {
 public:
  explicit EvalModeGuard(torch::nn::Module& module);
  EvalModeGuard(const EvalModeGuard&) = delete;
  EvalModeGuard& operator=(const EvalModeGuard&) = delete;
  ~EvalModeGuard();

 private:
  torch::nn::Module& module_;
  bool was_training_;
  std::vector<std::pair<std::shared_ptr<torch::nn::Module>, bool>> submodules_;
};

}  // namespace tactus
