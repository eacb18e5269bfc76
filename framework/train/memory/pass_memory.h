#pragma once

#include <optional>

#include "ops/activation_count.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// The most bytes that a microbatch's forward and backward pass hold at once.
struct PassMemory {
  /// Without the gradients that outlast the pass.
  double activations = 0;
  /// With those, for a pass that begins without any.
  double with_gradients = 0;
};

/// By Model::count_activations(), of the model and of any teacher. Empty if either cannot count.
std::optional<PassMemory> count_pass(const TrainerSetup& setup, const Batch& batch,
                                     ActivationCount::Settings settings);

/// A straight line through the activations of two small batches, for a model that cannot count.
class MeasuredPass {
 public:
  /// It runs the first samples of `batch` on the CPU, with a model that has its gradients already.
  MeasuredPass(Model& model, const Batch& batch, Precision precision, Kernels kernels);

  double activations(const Batch& batch) const;

 private:
  /// Of the larger batch. Sizes are in tokens, or in samples where there are none.
  double size_ = 0, bytes_ = 0;
  double slope_ = 0;
};

}  // namespace tactus::detail
