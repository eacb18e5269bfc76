#include "ops/cpu/batch_norm.h"

#include <algorithm>
#include <vector>

#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

// Sums the differences from `origin`, and then their squares.
void sum_moments(MixedMatrix x, const float* origin, Range rows, float* sums) {
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    for_columns(x.columns, [&](auto at) {
      const Floats difference = at.load(x.row(i)) - at.load(origin);
      at.add_to(difference, sums);
      at.add_to(difference * difference, sums + x.columns);
    });
  }
}

template <class At>
HWY_INLINE Floats normalized_at(At at, const BatchNormProblem& problem, Floats centred) {
  return multiply_add(centred, at.load(problem.scale), at.load(problem.bias));
}

// The gradient that passes the ReLU, whose input or output was `activation`.
HWY_INLINE Floats through_relu(Floats gradient, Floats activation) {
  return select(activation <= floats(0), floats(0), gradient);
}

void normalize_pixels(BatchNormProblem problem, Elements residual, Elements out, Range rows) {
  const std::int64_t width = problem.x.columns;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    for_columns(width, [&](auto at) {
      Floats value = normalized_at(at, problem, at.load(problem.x.row(i)) - at.load(problem.mean));
      if (residual) value = value + at.load(residual + (i * width));
      // Unlike a maximum, this keeps NaN.
      if (problem.has_relu) value = select(value < floats(0), floats(0), value);
      at.store(value, out + (i * width));
    });
  }
}

// Sums the gradient of the normalised values, and then its products with x - mean. That gradient is
// the residual's too. Without one, computing the ReLU's input again saves reading its output.
void sum_gradients(BatchNormProblem problem, Elements out, BatchNormGradients grad, Range rows,
                   float* sums) {
  const std::int64_t width = problem.x.columns;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const std::int64_t start = i * width;
    for_columns(width, [&](auto at) {
      const Floats centred = at.load(problem.x.row(i)) - at.load(problem.mean);
      Floats gradient = at.load(grad.out + start);
      if (problem.has_relu) {
        gradient = through_relu(
            gradient, grad.residual ? at.load(out + start) : normalized_at(at, problem, centred));
      }
      if (grad.residual) at.store(gradient, grad.residual + start);
      at.add_to(gradient, sums);
      at.add_to(gradient * centred, sums + width);
    });
  }
}

// `shares` has what reaches x through the mean, and then through the variance for each x - mean.
void spread_gradients(BatchNormProblem problem, BatchNormGradients grad, const float* shares,
                      Range rows) {
  const std::int64_t width = problem.x.columns;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const std::int64_t start = i * width;
    for_columns(width, [&](auto at) {
      const Floats centred = at.load(problem.x.row(i)) - at.load(problem.mean);
      Floats gradient = at.load((grad.residual ? grad.residual : grad.out) + start);
      if (problem.has_relu && !grad.residual) {
        gradient = through_relu(gradient, normalized_at(at, problem, centred));
      }
      const Floats shared = multiply_add(centred, at.load(shares + width), at.load(shares));
      at.store((gradient - shared) * at.load(problem.scale), grad.x + start);
    });
  }
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(sum_moments);
HWY_EXPORT(normalize_pixels);
HWY_EXPORT(sum_gradients);
HWY_EXPORT(spread_gradients);

// Squares of differences from a guess of the mean lose little to rounding, so one pass is enough.
void column_moments(const MixedMatrix& x, float* mean, float* variance) {
  constexpr std::int64_t kRowsForGuess = 31;
  const std::int64_t width = x.columns;
  const std::int64_t few = std::min(x.rows, kRowsForGuess);
  std::vector<float> guess(width);
  std::vector<float> sums(2 * width);
  HWY_DYNAMIC_DISPATCH(sum_moments)({x.data, few, width, x.stride * (x.rows / few)}, guess.data(),
                                    {0, few}, sums.data());
  for (std::int64_t c = 0; c < width; ++c) guess[c] = sums[c] / static_cast<float>(few);

  parallel_sum(x.rows, sums, [&](Range rows, float* partial) {
    HWY_DYNAMIC_DISPATCH(sum_moments)(x, guess.data(), rows, partial);
  });
  const auto count = static_cast<float>(x.rows);
  for (std::int64_t c = 0; c < width; ++c) {
    const float error = sums[c] / count;
    mean[c] = guess[c] + error;
    variance[c] = std::max((sums[width + c] / count) - (error * error), 0.0F);
  }
}

void batch_norm(const BatchNormProblem& problem, Elements residual, Elements out) {
  parallel_for(problem.x.rows, kRowGrain, [&](Range rows) {
    HWY_DYNAMIC_DISPATCH(normalize_pixels)(problem, residual, out, rows);
  });
}

void batch_norm_backward(const BatchNormProblem& problem, const float* inverse_deviation,
                         bool has_own_statistics, Elements out, const BatchNormGradients& grad) {
  const std::int64_t width = problem.x.columns;
  std::vector<float> sums(2 * width);
  parallel_sum(problem.x.rows, sums, [&](Range rows, float* partial) {
    HWY_DYNAMIC_DISPATCH(sum_gradients)(problem, out, grad, rows, partial);
  });
  const float per_row = has_own_statistics ? 1 / static_cast<float>(problem.x.rows) : 0;
  std::vector<float> shares(2 * width);
  for (std::int64_t c = 0; c < width; ++c) {
    grad.bias[c] = sums[c];
    grad.weight[c] = sums[width + c] * inverse_deviation[c];
    shares[c] = grad.bias[c] * per_row;
    shares[width + c] = grad.weight[c] * inverse_deviation[c] * per_row;
  }
  parallel_for(problem.x.rows, kRowGrain, [&](Range rows) {
    HWY_DYNAMIC_DISPATCH(spread_gradients)(problem, grad, shares.data(), rows);
  });
}

}  // namespace tactus::ops::cpu
#endif
