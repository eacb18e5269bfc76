#pragma once

#include "tactus/config/options.h"
#include "tactus/train/algorithm.h"

namespace tactus {

struct GradientClippingOptions {
  double max_norm = 1.0;

  void declare(OptionSet& options);
};

/// Scales the gradient down when its norm exceeds a limit, as PyTorch's clip_grad_norm_ does. It
/// logs the norm before clipping as `grad_norm`.
class GradientClipping final : public Algorithm {
 public:
  using Options = GradientClippingOptions;

  explicit GradientClipping(const Options& options = {}) : options_(validated(options)) {}

  bool matches(Event event, const State& /*state*/) const override {
    return event == Event::AFTER_TRAIN_BATCH;
  }
  void apply(Event event, State& state, Control& control) override;

 private:
  Options options_;
};

}  // namespace tactus
