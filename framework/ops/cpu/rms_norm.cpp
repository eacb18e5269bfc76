#include <cmath>

#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/rms_norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

void forward_rows(RmsNormInput in, RmsNormState state, Elements out, Range rows) {
  const std::int64_t width = state.sum.columns;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const std::int64_t start = i * width;
    const Elements row = state.sum.row(i);
    Floats squares = floats(0);
    for_columns(width, [&](auto at) {
      Floats value = at.load(in.x + start);
      if (in.residual != nullptr) {
        value = value + at.load(in.residual + start);
        at.store(value, row);
      }
      squares = multiply_add(value, value, squares);
    });
    state.inverse_root[i] =
        1 / std::sqrt((sum_of(squares) / static_cast<float>(width)) + in.epsilon);
    const Floats inverse = floats(state.inverse_root[i]);
    for_columns(width, [&](auto at) {
      at.store(at.load(row) * inverse * at.load(state.weight), out + start);
    });
  }
}

void backward_rows(RmsNormState state, RmsNormGradients grad, Range rows, float* grad_weight) {
  const std::int64_t width = state.sum.columns;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const std::int64_t start = i * width;
    const Elements row = state.sum.row(i);
    const float inverse = state.inverse_root[i];
    Floats products = floats(0);
    for_columns(width, [&](auto at) {
      const Floats of_weight = at.load(grad.out + start) * at.load(row) * floats(inverse);
      products = multiply_add(of_weight, at.load(state.weight), products);
      at.add_to(of_weight, grad_weight);
    });
    const float mean_product = sum_of(products) / static_cast<float>(width);
    for_columns(width, [&](auto at) {
      const Floats slope =
          layer_norm_slope(at.load(grad.out + start) * at.load(state.weight),
                           at.load(row) * floats(inverse), 0, mean_product, inverse);
      const Floats total = grad.sum != nullptr ? slope + at.load(grad.sum + start) : slope;
      at.store(total, grad.x + start);
      if (grad.residual != nullptr) at.store(total, grad.residual + start);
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

void rms_norm(const RmsNormInput& in, const RmsNormState& state, Elements out) {
  parallel_for(state.sum.rows, kRowGrain,
               [&](Range rows) { HWY_DYNAMIC_DISPATCH(forward_rows)(in, state, out, rows); });
}

void rms_norm_backward(const RmsNormState& state, const RmsNormGradients& grad) {
  parallel_sum(state.sum.rows, std::span(grad.weight, state.sum.columns),
               [&](Range rows, float* partial) {
                 HWY_DYNAMIC_DISPATCH(backward_rows)(state, grad, rows, partial);
               });
}

}  // namespace tactus::ops::cpu
#endif
