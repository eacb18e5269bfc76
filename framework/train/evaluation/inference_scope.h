#pragma once

#include <ATen/core/grad_mode.h>

#include <utility>
#include <vector>

#include "ops/generator.h"
#include "tactus/train/eval_mode_guard.h"
#include "train/state/state_data.h"

namespace tactus::detail {

/// Readies the model for use, with any averaged weights, and then puts back all that training
/// depends on.
class InferenceScope {
 public:
  explicit InferenceScope(StateData& data, UsedWeights weights = UsedWeights::Averaged);
  InferenceScope(const InferenceScope&) = delete;
  InferenceScope& operator=(const InferenceScope&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): it only gives back what it took
  ~InferenceScope();

  TensorMap predictions(const Batch& batch) const;

 private:
  /// Puts any averages in their parameters' place, for its lifetime.
  class AveragedWeights {
   public:
    AveragedWeights(const StateData& data, UsedWeights weights);
    AveragedWeights(const AveragedWeights&) = delete;
    AveragedWeights& operator=(const AveragedWeights&) = delete;
    // NOLINTNEXTLINE(bugprone-exception-escape): it only gives back what it took
    ~AveragedWeights();

   private:
    /// Each parameter that was swapped, and its own data.
    std::vector<std::pair<at::Tensor, at::Tensor>> swapped_;
  };

  StateData& data_;
  EvalModeGuard eval_mode_;
  at::NoGradGuard no_gradients_;
  ops::GeneratorScope host_generator_{c10::kCPU};
  ops::GeneratorScope device_generator_{data_.device};
  ActivationTaps taps_;
  AveragedWeights averaged_weights_;
  /// After the swap, so that it gathers the averages.
  Parallelism::Scope passes_;
};

}  // namespace tactus::detail
