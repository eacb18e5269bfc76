#pragma once

#include "tactus/ops/cross_entropy.h"
#include "tactus/ops/log_probs.h"

namespace tactus::ops {

/// What is added to the logits of a few classes. Both may be undefined.
struct LogitChanges {
  at::Tensor classes;  ///< int64 [count], all different
  at::Tensor values;   ///< [rows, count]
};

/// linear_cross_entropy() of the changed logits, which gives the changes a gradient too.
CrossEntropy linear_cross_entropy(const at::Tensor& x, const at::Tensor& weight,
                                  const at::Tensor& bias, const at::Tensor& targets,
                                  double smoothing, const at::Tensor& row_weights,
                                  const LogitChanges& changes);
/// The same for linear_log_probs().
LogProbs linear_log_probs(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                          const at::Tensor& targets, const LogProbOptions& options,
                          const LogitChanges& changes);

}  // namespace tactus::ops
