#include "tactus/nn/embedding.h"

#include <ATen/ATen.h>

#include "tactus/ops/autocast.h"
#include "tactus/ops/linear.h"

namespace tactus::nn {

Embedding::Embedding(std::int64_t rows, std::int64_t width, std::optional<std::int64_t> padding,
                     const Initializer& initializer)
    : weight_(register_parameter("weight", initializer.matrix(rows, width))),
      padding_(padding.value_or(-1)) {
  if (padding) weight_.detach()[*padding].zero_();
}

at::Tensor Embedding::forward(const at::Tensor& ids) const {
  return ops::widened(at::embedding(weight_, ids, padding_));
}

at::Tensor Embedding::row(std::int64_t id) const { return ops::widened(weight_[id]); }

void Embedding::freeze(Narrowing narrowing) { freeze_weight(weight_, narrowing); }

at::Tensor Embedding::logits(const at::Tensor& x, const at::Tensor& bias) const {
  return ops::linear(x, weight_, bias);
}

ops::CrossEntropy Embedding::cross_entropy(const at::Tensor& x, const at::Tensor& bias,
                                           const at::Tensor& targets, double smoothing,
                                           const at::Tensor& row_weights) const {
  return ops::linear_cross_entropy(
      x, weight_, bias.defined() ? bias : ops::widened(weight_.new_zeros({rows()})), targets,
      smoothing, row_weights);
}

}  // namespace tactus::nn
