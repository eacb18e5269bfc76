#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "tactus/core/maps.h"

namespace tactus {

/// The gradients of one step, as algorithms and the optimizer reach them. Scaling is only noted
/// here; the optimizer applies it as it reads them.
class Gradients {
 public:
  explicit Gradients(const TensorMap& parameters);

  /// The L2 norm over all parameters, after any scaling. Not finite if any gradient is not.
  double norm() const;
  void scale_by(double factor) { scale_ *= factor; }
  /// What each parameter's grad() is still to be multiplied by.
  double pending_scale() const { return scale_; }

  /// Frees the gradients and forgets the scale.
  void clear();

 private:
  std::vector<at::Tensor> parameters_;
  double scale_ = 1;
};

}  // namespace tactus
