// rounded_update() in plain ATen, for any device. It never reads a value on the host.
#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "ops/update_routes.h"

namespace tactus::ops::aten {
namespace {

// Tensors under the names that update_math.inc uses; ATen has absolute(). Words are in int32.
using Floats = at::Tensor;
using Words = at::Tensor;

double floats(float value) { return value; }
Floats floats(Floats values) { return values; }
std::int32_t words(std::uint32_t value) { return static_cast<std::int32_t>(value); }
Words bits_of(const Floats& x) { return x.view(at::kInt); }
Floats with_bits(const Words& x) { return x.view(at::kFloat); }
Floats square_root(const Floats& x) { return x.sqrt(); }
Floats multiply_add(const Floats& a, const auto& b, const auto& c) { return (a * b) + c; }
Floats select(const at::Tensor& condition, const Floats& yes, const Floats& no) {
  return at::where(condition, yes, no);
}
template <int kBits>
Words shift_right(const Words& x) {
  return at::bitwise_right_shift(x, kBits) & words(0xFFFFFFFF >> kBits);
}

#define TACTUS_ELEMENTWISE
#include "ops/update_math.inc"
#undef TACTUS_ELEMENTWISE

UpdateFactors<at::Tensor> factors_on_device(const UpdatedTensors& tensors,
                                            const UpdateOptions& options, const StepScale& scale) {
  const UpdateFactors<float> plain = factors_of(options, scale);
  const at::Tensor one = tensors.weight.new_ones({}, at::kDouble);
  const auto correction = [&](double beta) {
    return tensors.steps.defined() ? -(one * tensors.steps * std::log(beta)).expm1() : one;
  };
  return {.gradient_scale = (scale.on_device.defined() ? scale.on_device : one) * scale.on_host,
          .beta1 = plain.beta1,
          .one_minus_beta1 = plain.one_minus_beta1,
          .beta2 = plain.beta2,
          .one_minus_beta2 = plain.one_minus_beta2,
          .epsilon = plain.epsilon,
          .decay = plain.decay,
          .step_size = options.lr / correction(options.beta1),
          .variance_correction = correction(options.beta2).rsqrt(),
          .coupled_decay = plain.coupled_decay,
          .rule = plain.rule};
}

void update_tile(const UpdatedTensors& tensors, const Box& tile,
                 const UpdateFactors<at::Tensor>& factors, const StepScale& scale) {
  const auto view_of = [&](const at::Tensor& tensor) {
    return tensor.as_strided({tile.rows, tile.columns}, {tile.stride, 1},
                             tensor.storage_offset() + tile.offset);
  };
  const auto read = [&](const at::Tensor& tensor) {
    if (!tensor.defined()) return tensor;
    return view_of(tensor).to(at::promote_types(tensor.scalar_type(), at::kFloat));
  };
  const auto write = [&](const at::Tensor& tensor, const Floats& values) {
    const at::Tensor view = view_of(tensor);
    view.copy_(scale.skip.defined() ? at::where(scale.skip, view, values) : values);
  };
  const auto counting = [&](std::int64_t count) {
    return at::arange(count, tensors.weight.options().dtype(at::kLong));
  };
  const Words places =
      ((counting(tile.rows).unsqueeze(1) * tile.place_stride) + counting(tile.columns) + tile.place)
          .to(at::kInt);
  const auto write_rounded = [&](const at::Tensor& tensor, const Floats& values, Updated which) {
    if (!tensor.defined()) return;
    write(tensor, tensor.scalar_type() == at::kBFloat16
                      ? rounded_stochastically(values.to(at::kFloat), tensors.rounding.key.bits(),
                                               which, places)
                      : values);
  };

  Floats gradient = read(tensors.gradient);
  Floats weight = read(tensors.weight);
  Floats mean = read(tensors.mean);
  Floats variance = read(tensors.variance);
  apply_rule(factors, gradient, weight, mean, variance);
  write_rounded(tensors.weight, weight, Updated::Weight);
  write_rounded(tensors.mean, mean, Updated::Mean);
  write_rounded(tensors.variance, variance, Updated::Variance);
  if (scale.on_device.defined()) write(tensors.gradient, gradient);
}

}  // namespace

void rounded_update(const UpdatedBox& part, const UpdateOptions& options, const StepScale& scale) {
  // It bounds the temporaries.
  constexpr std::int64_t kTile = 1 << 20;
  const UpdateFactors<at::Tensor> factors = factors_on_device(*part.tensors, options, scale);
  const Box& box = part.box;
  const std::int64_t columns = std::min(box.columns, kTile);
  const std::int64_t rows = kTile / columns;
  for (std::int64_t row = 0; row < box.rows; row += rows) {
    for (std::int64_t column = 0; column < box.columns; column += columns) {
      const Box tile{.rows = std::min(rows, box.rows - row),
                     .columns = std::min(columns, box.columns - column),
                     .offset = box.offset + (row * box.stride) + column,
                     .stride = box.stride,
                     .place = box.place + (row * box.place_stride) + column,
                     .place_stride = box.place_stride};
      update_tile(*part.tensors, tile, factors, scale);
    }
  }
}

}  // namespace tactus::ops::aten
