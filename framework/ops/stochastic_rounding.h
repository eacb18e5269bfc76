#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <vector>

#include "ops/parameters.h"
#include "tactus/core/random.h"

// Updates in place of tensors that may be in bf16. Rounding to the nearest would lose any change of
// less than one part in 512, so each result goes to one of its two neighbours in bf16, with such
// chances that its expectation is exact. The arithmetic is in fp32, and no copy is.
namespace tactus::ops {

/// The address of a tensor's random bits, which follow from the key and from each element's place
/// in the whole tensor. A key is for one update only.
struct Rounding {
  RandomKey key;
  /// Where the elements of a part lie in the whole. It is empty for a whole tensor.
  std::vector<Box> boxes;
};

/// What the gradients of a step are multiplied by, and whether it is taken at all. The tensors may
/// be undefined. They have one element, for which the host does not wait.
struct StepScale {
  double on_host = 1;
  /// With it, the gradients are left scaled.
  at::Tensor on_device;
  at::Tensor skip;
};

struct UpdateOptions {
  UpdateRule rule = UpdateRule::Plain;
  double lr = 0;
  /// The share of itself that the weight loses first.
  double shrinkage = 0;
  /// This × the weight is added to the gradient.
  double coupled_decay = 0;
  /// The first is also SGD's momentum.
  double beta1 = 0, beta2 = 0;
  double epsilon = 0;
};

/// Each may have a type of its own.
struct UpdatedTensors {
  at::Tensor weight;
  at::Tensor gradient;
  Rounding rounding;
  /// Those that the rule has.
  at::Tensor mean, variance;
  /// For Adam's bias correction: how many steps there have been with this one, in fp32.
  at::Tensor steps;
};

/// On a GPU, with a launch for many of them.
void rounded_update(std::span<const UpdatedTensors> all, const UpdateOptions& options,
                    const StepScale& scale = {});

/// sum += addend.
void add_rounded(const at::Tensor& sum, const at::Tensor& addend, RandomKey key);

}  // namespace tactus::ops
