#pragma once

#include <string_view>

#include "ops/logit_changes.h"

// What linear_cross_entropy() and linear_log_probs() have in common.
namespace tactus::ops {

/// Rows whose logits, x × weightᵀ + bias, are to be scored against their targets.
struct Scoring {
  at::Tensor x, weight, bias, targets;
  double smoothing = 0;
  at::Tensor row_weights;
  LogitChanges changes;

  /// Throws an Error that names the operation, unless the shapes and the targets fit.
  void check(std::string_view operation) const;
  Scoring some_rows(std::int64_t first, std::int64_t count) const;
  bool wants_gradient() const;
};

/// All at once. A GPU may add columns to them.
at::Tensor logits_of(const Scoring& in);

/// Contiguous, with a bias, and in bf16 with padded rows. The new rows weigh nothing.
Scoring for_cpu_kernel(Scoring in);
/// With x and the weight in the type of the CPU's matmuls. Autograd sees no link.
Scoring with_cpu_factors(Scoring in);

/// Which gradients of the weighted sum of the losses to take.
struct WantedGradients {
  bool of_rows = false;  ///< of x, the bias and the changes
  bool of_weight = false;
};
/// In fp32, and undefined where they were not asked for.
struct CpuScores {
  at::Tensor losses, entropies, correct;
  at::Tensor grad_x, grad_weight, grad_bias, grad_changes;
};
/// Runs the CPU's kernel, a tile at a time, on what those two give.
CpuScores score_on_cpu(const Scoring& in, WantedGradients wanted,
                       const LogProbOptions& options = {});

}  // namespace tactus::ops
