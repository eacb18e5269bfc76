#pragma once

#include <torch/csrc/autograd/custom_function.h>

#include <span>
#include <vector>

#include "ops/low_rank.h"

// All LoRA updates of a stack of weights as two matmuls forward and four backward.
namespace tactus::ops::cuda {

using Updates = std::span<const LowRankUpdate>;

/// Whether there are at most three, of one rank and scale, in the order of their columns.
bool takes_updates(const at::Tensor& x, Updates updates);
/// Each a, and then each b. It is also the order of their gradients.
std::vector<at::Tensor> parameters_of(Updates updates);

/// In the type of x. With R for the sum of the ranks, rounded up to a multiple of 8:
struct SmallFactors {
  at::Tensor a;     ///< [R, in]: each a below the last; undefined without updates, as is b
  at::Tensor b;     ///< [width, R]: each b at its weight's rows and its a's columns, among zeros
  at::Tensor bias;  ///< [width], or undefined
};
/// In at most one launch. `width` is a multiple of 8.
SmallFactors place_small_factors(const at::Tensor& x, std::int64_t width, Updates updates,
                                 at::TensorList biases = {});

/// The adapters' part of an autograd function.
class AdapterPass {
 public:
  using Context = torch::autograd::AutogradContext;
  /// How many tensors forward() returns.
  static constexpr std::size_t kSaved = 3;

  /// Adds the updates to `out`, and returns what to save.
  static std::vector<at::Tensor> forward(Context* context, const at::Tensor& x, Updates updates,
                                         const SmallFactors& factors, const at::Tensor& out);

  /// For the backward pass.
  AdapterPass(Context* context, at::TensorList saved, const at::Tensor& grad_out);
  /// Writes the gradient of x, or adds it to what is there.
  void input_gradient(const at::Tensor& grad_x, bool accumulates) const;
  std::vector<at::Tensor> parameter_gradients(const at::Tensor& x) const;

 private:
  at::Tensor a_, down_, grad_out_, grad_down_;
  std::vector<std::int64_t> first_columns_, widths_;
  std::int64_t rank_;
  double scale_;
  at::ScalarType gradient_type_;
};

/// For a contiguous product in the type of autocast, whose width is a multiple of 8.
at::Tensor add_low_rank(const at::Tensor& product, const at::Tensor& x, Updates updates);

}  // namespace tactus::ops::cuda
