#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "tactus/core/maps.h"

namespace tactus {

/// The gradients of one step, as algorithms and the optimizer reach them. Scaling is only noted
/// here; the optimizer applies it as it reads them.
class Gradients {
 public:
  explicit Gradients(TensorMap parameters) : parameters_(std::move(parameters)) {}

  /// The L2 norm over all parameters, after any scaling. Not finite if any gradient is not.
  double norm() const { return norm_of(parameters_); }
  double norm_of(const TensorMap& parameters) const;
  void scale_by(double factor) { scale_ *= factor; }
  /// What each parameter's grad() is still to be multiplied by.
  double pending_scale() const { return scale_; }

  using Edit = std::function<void(const at::Tensor& weight, const at::Tensor& gradient)>;
  /// Applies the pending scale, then lets `edit` change each gradient in place.
  void edit(const Edit& edit);

  /// Frees the gradients and forgets the scale.
  void clear();

 private:
  TensorMap parameters_;
  double scale_ = 1;
};

}  // namespace tactus
