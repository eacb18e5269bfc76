#include "tactus/ops/cpu/kernels.h"
#include "tactus/ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tactus/ops/cpu/gelu.cpp"
#include <hwy/foreach_target.h>

#include "tactus/ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

void forward_rows(const Matrix& in, const float* bias, const Matrix& out, Range rows) {
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const float* const x = in.row(i);
    float* const y = out.row(i);
    for_columns(in.columns, [=](auto at) { at.store(gelu(at.load(x) + at.load(bias)), y); });
  }
}

void backward_rows(const Matrix& in, const float* bias, const Matrix& grad_out,
                   const Matrix& grad_in, Range rows, float* grad_bias) {
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const float* const x = in.row(i);
    const float* const grad_y = grad_out.row(i);
    float* const grad_x = grad_in.row(i);
    for_columns(in.columns, [=](auto at) {
      const Floats grad = at.load(grad_y) * gelu_slope(at.load(x) + at.load(bias));
      at.store(grad, grad_x);
      at.add_to(grad, grad_bias);
    });
  }
}

void gated_forward_rows(const Matrix& in, const float* bias, const Matrix& out, Range rows) {
  const std::int64_t half = out.columns;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const float* const x = in.row(i);
    float* const y = out.row(i);
    for_columns(half, [=](auto at) {
      at.store(gelu(at.load(x) + at.load(bias)) * (at.load(x + half) + at.load(bias + half)), y);
    });
  }
}

void gated_backward_rows(const Matrix& in, const float* bias, const Matrix& grad_out,
                         const Matrix& grad_in, Range rows, float* grad_bias) {
  const std::int64_t half = grad_out.columns;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const float* const x = in.row(i);
    const float* const grad_y = grad_out.row(i);
    float* const grad_x = grad_in.row(i);
    for_columns(half, [=](auto at) {
      const auto [gate, value] = geglu_gradients(
          at.load(x) + at.load(bias), at.load(x + half) + at.load(bias + half), at.load(grad_y));
      at.store(gate, grad_x);
      at.store(value, grad_x + half);
      at.add_to(gate, grad_bias);
      at.add_to(value, grad_bias + half);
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
HWY_EXPORT(gated_forward_rows);
HWY_EXPORT(gated_backward_rows);

void bias_gelu(const Matrix& in, const float* bias, const Matrix& out) {
  parallel_for(in.rows, kRowGrain,
               [&](Range rows) { HWY_DYNAMIC_DISPATCH(forward_rows)(in, bias, out, rows); });
}

void bias_gelu_backward(const Matrix& in, const float* bias, const Matrix& grad_out,
                        const Matrix& grad_in, float* grad_bias) {
  parallel_sum(in.rows, std::span(grad_bias, in.columns), [&](Range rows, float* partial) {
    HWY_DYNAMIC_DISPATCH(backward_rows)(in, bias, grad_out, grad_in, rows, partial);
  });
}

void bias_geglu(const Matrix& in, const float* bias, const Matrix& out) {
  parallel_for(in.rows, kRowGrain,
               [&](Range rows) { HWY_DYNAMIC_DISPATCH(gated_forward_rows)(in, bias, out, rows); });
}

void bias_geglu_backward(const Matrix& in, const float* bias, const Matrix& grad_out,
                         const Matrix& grad_in, float* grad_bias) {
  parallel_sum(in.rows, std::span(grad_bias, in.columns), [&](Range rows, float* partial) {
    HWY_DYNAMIC_DISPATCH(gated_backward_rows)(in, bias, grad_out, grad_in, rows, partial);
  });
}

}  // namespace tactus::ops::cpu
#endif
