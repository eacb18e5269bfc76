#pragma once

#include "ops/cpu/matrix.h"

// BatchNorm's kernels. A row is a pixel and a column is a channel, and each array of floats has a
// number for each channel.
namespace tactus::ops::cpu {

/// The variance is that of the rows themselves, and no estimate of a population's.
void column_moments(const MixedMatrix& x, float* mean, float* variance);

/// The result is (x - mean) × scale + bias + residual, and perhaps a ReLU of that.
struct BatchNormProblem {
  MixedMatrix x;
  const float* mean;
  const float* scale;
  const float* bias;
  bool has_relu;
};
/// `residual` may be null.
void batch_norm(const BatchNormProblem& problem, Elements residual, Elements out);

struct BatchNormGradients {
  Elements out;
  Elements x;
  Elements residual;  ///< may be null
  float* weight;
  float* bias;
};
/// It reads the result `out` only if there was a residual. `has_own_statistics` says that the mean
/// and the deviation are those of x.
void batch_norm_backward(const BatchNormProblem& problem, const float* inverse_deviation,
                         bool has_own_statistics, Elements out, const BatchNormGradients& grad);

}  // namespace tactus::ops::cpu
