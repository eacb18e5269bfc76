#pragma once

#include <cstdint>
#include <optional>

#include "tactus/config/options.h"
#include "tactus/train/algorithm.h"

namespace tactus {

/// Whether to limit the whole norm, each element, or each row's norm relative to its weight.
enum class ClippingMethod : std::uint8_t { Norm, Value, Adaptive };

/// The options of GradientClipping.
struct GradientClippingOptions {
  ClippingMethod method = ClippingMethod::Norm;
  std::optional<double> max_norm;
  std::optional<double> max_value;
  std::optional<double> max_ratio;

  void declare(OptionSet& options);
};

/// Limits the gradient: its whole norm or each element, as PyTorch does, or each row in proportion
/// to the weight's. It logs the norm before clipping as `grad_norm`.
class GradientClipping final : public Algorithm {
 public:
  using Options = GradientClippingOptions;

  explicit GradientClipping(const Options& options = {});

  bool matches(Event event, const State& /*state*/) const override {
    return event == Event::AFTER_TRAIN_BATCH;
  }
  void apply(Event event, State& state, Control& control) override;

 private:
  ClippingMethod method_;
  double limit_;
};

}  // namespace tactus
