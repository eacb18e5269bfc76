#pragma once

#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/train/callback.h"

namespace tactus {

/// The options of EvalModeHolder.
struct EvalModeHolderOptions {
  std::vector<std::string> modules;

  void declare(OptionSet& options);
};

/// `eval_mode_guard` in recipes: holds submodules in eval mode while the rest trains. Their weights
/// still learn.
class EvalModeHolder final : public Callback {
 public:
  using Options = EvalModeHolderOptions;

  explicit EvalModeHolder(const Options& options) : options_(validated(options)) {}

 private:
  void before_load(const State& state, Control& control) override;

  Options options_;
};

}  // namespace tactus
