#include <cmath>

#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

void forward_rows(LayerNormInput in, LayerNormState state, LayerNormOutputs out, Range rows) {
  const std::int64_t width = state.normalized.columns;
  const float per_column = 1.0F / static_cast<float>(width);
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const std::int64_t start = i * width;
    float* const row = state.normalized.row(i);

    Floats total = floats(0);
    for_columns(width, [&](auto at) {
      Floats value = at.load(in.x + start);
      if (in.bias != nullptr) value = value + at.load(in.bias);
      value = value * at.kept(state.mask, i);
      if (in.residual) value = value + at.load(in.residual + start);
      at.store(value, row);
      if (in.sum != nullptr) at.store(value, in.sum + start);
      total = total + value;
    });
    const Floats mean = floats(sum_of(total) * per_column);

    Floats squares = floats(0);
    for_columns(width, [&](auto at) {
      const Floats centred = at.padded(at.load(row) - mean);
      squares = multiply_add(centred, centred, squares);
    });
    const float inverse_deviation = 1.0F / std::sqrt((sum_of(squares) * per_column) + in.epsilon);
    state.inverse_deviation[i] = inverse_deviation;

    for_columns(width, [&](auto at) {
      const Floats normalized = (at.load(row) - mean) * floats(inverse_deviation);
      at.store(normalized, row);
      const Floats result = multiply_add(normalized, at.load(state.weight), at.load(in.shift));
      at.store(result, out.stream + start);
      if (out.for_products) at.store(result, out.for_products + start);
    });
  }
}

void backward_rows(LayerNormState state, LayerNormGradients grad, Range rows, float* vectors) {
  const std::int64_t width = state.normalized.columns;
  const float per_column = 1.0F / static_cast<float>(width);
  float* const grad_bias = vectors;
  float* const grad_weight = vectors + width;
  float* const grad_shift = vectors + (2 * width);
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const std::int64_t start = i * width;
    const float* const row = state.normalized.row(i);
    const auto of_both_uses = [&](auto at) {
      const Floats of_stream = at.load(grad.out.stream + start);
      return grad.out.for_products ? of_stream + at.load(grad.out.for_products + start) : of_stream;
    };

    Floats total = floats(0);
    Floats products = floats(0);
    for_columns(width, [&](auto at) {
      const Floats grad_out = of_both_uses(at);
      const Floats scaled = grad_out * at.load(state.weight);
      total = total + scaled;
      products = multiply_add(scaled, at.load(row), products);
      at.add_to(grad_out * at.load(row), grad_weight);
      at.add_to(grad_out, grad_shift);
    });
    const float mean = sum_of(total) * per_column;
    const float mean_product = sum_of(products) * per_column;

    for_columns(width, [&](auto at) {
      const Floats slope = layer_norm_slope(of_both_uses(at) * at.load(state.weight), at.load(row),
                                            mean, mean_product, state.inverse_deviation[i]);
      const Floats grad_sum = grad.sum != nullptr ? slope + at.load(grad.sum + start) : slope;
      if (grad.residual) at.store(grad_sum, grad.residual + start);
      const Floats grad_x = grad_sum * at.kept(state.mask, i);
      at.store(grad_x, grad.x + start);
      at.add_to(grad_x, grad_bias);
    });
  }
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(forward_rows);
HWY_EXPORT(backward_rows);

void layer_norm(const LayerNormInput& in, const LayerNormState& state,
                const LayerNormOutputs& out) {
  parallel_for(state.normalized.rows, kRowGrain,
               [&](Range rows) { HWY_DYNAMIC_DISPATCH(forward_rows)(in, state, out, rows); });
}

void layer_norm_backward(const LayerNormState& state, const LayerNormGradients& grad) {
  const std::span vectors(grad.vectors, 3 * state.normalized.columns);
  parallel_sum(state.normalized.rows, vectors, [&](Range rows, float* partial) {
    HWY_DYNAMIC_DISPATCH(backward_rows)(state, grad, rows, partial);
  });
}

}  // namespace tactus::ops::cpu
#endif
