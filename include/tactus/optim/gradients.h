#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "tactus/core/maps.h"

namespace tactus {

namespace detail {
class Parallelism;
}

/// The gradients of one step, as algorithms and the optimizer reach them, also when processes hold
/// a share each. Scaling is only noted here; the optimizer applies it as it reads them.
///
/// What returns a double waits for a GPU. What takes or returns a tensor of one element does not.
class Gradients {
 public:
  /// Adds a tensor up over the processes, in place.
  using Combine = std::function<void(const at::Tensor&)>;

  /// With `combine`, each gradient is held by one process only.
  explicit Gradients(TensorMap parameters, Combine combine = {});
  /// For gradients that may be divided among processes. The Parallelism must outlive it.
  Gradients(TensorMap parameters, const detail::Parallelism& parallelism);

  /// The L2 norm over all parameters, after any scaling. Not finite if any gradient is not.
  double norm() const { return norm_on_device().item<double>(); }
  at::Tensor norm_on_device() const;
  double norm_of(const TensorMap& parameters) const;

  void scale_by(double factor) { scale_ = scale_.mul(factor); }
  void scale_by(const at::Tensor& factor) { scale_ = scale_.mul(factor); }
  /// What each parameter's grad() is still to be multiplied by.
  double pending_scale() const { return scale_.item<double>(); }
  at::Tensor pending_scale_on_device() const;

  using Edit = std::function<void(const at::Tensor& weight, const at::Tensor& gradient)>;
  /// Applies the pending scale, then lets `edit` change each gradient in place. One that is divided
  /// among processes is gathered for it, as is its weight. Every process must call it.
  void edit(const Edit& edit);
  /// The same for an edit that treats each element by itself, and so can take the parts as they
  /// are.
  void edit_elements(const std::function<void(const at::Tensor& gradient)>& edit);

  // The rest is for the Trainer.

  /// norm_on_device(), but from its latest measurement if no gradient has been replaced or written
  /// to since, as far as LibTorch's version counters tell.
  at::Tensor latest_norm_on_device() const;
  /// Whether this process has a gradient for any parameter.
  bool has_any() const {
    return std::ranges::any_of(parameters_,
                               [](const auto& entry) { return entry.second.grad().defined(); });
  }
  /// After the gradients have changed. Every process must call it.
  void measure_shares();
  /// For when the scale has been applied.
  void forget_scale();
  /// Frees the gradients and forgets the scale.
  void clear();

 private:
  struct Measurement {
    /// Each gradient, with its version.
    std::vector<std::pair<at::Tensor, std::int64_t>> gradients;
    at::Tensor unscaled_norm;
  };

  void apply_scale();
  at::Tensor squares_of(const TensorMap& parameters) const;

  TensorMap parameters_;
  c10::Device device_;
  Combine combine_;
  const detail::Parallelism* parallelism_ = nullptr;
  at::Tensor scale_;
  /// With `combine_`, each gradient's squared norm.
  at::Tensor shared_squares_;
  mutable Measurement latest_;
};

}  // namespace tactus
