#include "tactus/nn/weights.h"

#include <ATen/ATen.h>

#include <cmath>
#include <numbers>

namespace tactus::nn {

at::Tensor Initializer::matrix(std::int64_t rows, std::int64_t columns) const {
  at::Tensor values = at::empty({rows, columns}, device);
  if (device == c10::kMeta || is_skipped) return values;
  if (!cutoff) return values.normal_(0, deviation);
  const double bound = std::erf(*cutoff / std::numbers::sqrt2);
  return values.uniform_(-bound, bound).erfinv_().mul_(deviation * std::numbers::sqrt2);
}

void freeze_weight(const at::Tensor& weight, Narrowing narrowing) {
  weight.set_requires_grad(false);
  if (narrowing == Narrowing::Never) return;
  const at::Tensor narrow = weight.to(at::kBFloat16);
  if (narrowing == Narrowing::Always || narrow.to(weight.dtype()).equal(weight)) {
    weight.set_data(narrow);
  }
}

}  // namespace tactus::nn
