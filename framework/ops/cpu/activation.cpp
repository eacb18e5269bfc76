#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/activation.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

template <Nonlinearity kKind>
void plain_forward_rows(const MixedMatrix& in, const float* bias, const MixedMatrix& out,
                        Range rows) {
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const Elements x = in.row(i);
    const Elements y = out.row(i);
    for_columns(in.columns,
                [=](auto at) { at.store(activation<kKind>(at.load(x) + at.load(bias)), y); });
  }
}

template <Nonlinearity kKind>
void plain_backward_rows(const MixedMatrix& in, const float* bias, const MixedMatrix& grad_out,
                         const MixedMatrix& grad_in, Range rows, float* grad_bias) {
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const Elements x = in.row(i);
    const Elements grad_y = grad_out.row(i);
    const Elements grad_x = grad_in.row(i);
    for_columns(in.columns, [=](auto at) {
      const Floats grad = at.load(grad_y) * activation_slope<kKind>(at.load(x) + at.load(bias));
      at.store(grad, grad_x);
      at.add_to(grad, grad_bias);
    });
  }
}

template <Nonlinearity kKind>
void gated_forward_rows(const MixedMatrix& in, const float* bias, const MixedMatrix& out,
                        Range rows) {
  const std::int64_t half = out.columns;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const Elements x = in.row(i);
    const Elements y = out.row(i);
    for_columns(half, [=](auto at) {
      at.store(activation<kKind>(at.load(x) + at.load(bias)) *
                   (at.load(x + half) + at.load(bias + half)),
               y);
    });
  }
}

template <Nonlinearity kKind>
void gated_backward_rows(const MixedMatrix& in, const float* bias, const MixedMatrix& grad_out,
                         const MixedMatrix& grad_in, Range rows, float* grad_bias) {
  const std::int64_t half = grad_out.columns;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const Elements x = in.row(i);
    const Elements grad_y = grad_out.row(i);
    const Elements grad_x = grad_in.row(i);
    for_columns(half, [=](auto at) {
      const auto [gate, value] = gated_gradients<kKind>(
          at.load(x) + at.load(bias), at.load(x + half) + at.load(bias + half), at.load(grad_y));
      at.store(gate, grad_x);
      at.store(value, grad_x + half);
      at.add_to(gate, grad_bias);
      at.add_to(value, grad_bias + half);
    });
  }
}

void forward_rows(Nonlinearity kind, const MixedMatrix& in, const float* bias,
                  const MixedMatrix& out, Range rows) {
  with_constant(kind, [&]<Nonlinearity kKind> {
    if constexpr (is_gated(kKind)) {
      gated_forward_rows<kKind>(in, bias, out, rows);
    } else {
      plain_forward_rows<kKind>(in, bias, out, rows);
    }
  });
}

void backward_rows(Nonlinearity kind, const MixedMatrix& in, const float* bias,
                   const MixedMatrix& grad_out, const MixedMatrix& grad_in, Range rows,
                   float* grad_bias) {
  with_constant(kind, [&]<Nonlinearity kKind> {
    if constexpr (is_gated(kKind)) {
      gated_backward_rows<kKind>(in, bias, grad_out, grad_in, rows, grad_bias);
    } else {
      plain_backward_rows<kKind>(in, bias, grad_out, grad_in, rows, grad_bias);
    }
  });
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(forward_rows);
HWY_EXPORT(backward_rows);

void activate(Nonlinearity kind, const MixedMatrix& in, const float* bias, const MixedMatrix& out) {
  parallel_for(in.rows, kRowGrain,
               [&](Range rows) { HWY_DYNAMIC_DISPATCH(forward_rows)(kind, in, bias, out, rows); });
}

void activate_backward(Nonlinearity kind, const MixedMatrix& in, const float* bias,
                       const MixedMatrix& grad_out, const MixedMatrix& grad_in, float* grad_bias) {
  parallel_sum(in.rows, std::span(grad_bias, in.columns), [&](Range rows, float* partial) {
    HWY_DYNAMIC_DISPATCH(backward_rows)(kind, in, bias, grad_out, grad_in, rows, partial);
  });
}

}  // namespace tactus::ops::cpu
#endif
