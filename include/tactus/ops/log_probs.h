#pragma once

#include <ATen/core/Tensor.h>

namespace tactus::ops {

/// What a softmax gives each row's target. Each is [rows], and the first two are in at least fp32.
struct LogProbs {
  at::Tensor values;        ///< the only one that has a gradient
  at::Tensor entropy;       ///< of the whole softmax, in nats; undefined unless it is asked for
  at::Tensor is_likeliest;  ///< bool: whether no logit exceeds the target's
};

/// The options of linear_log_probs().
struct LogProbOptions {
  /// The logits are divided by it.
  double temperature = 1;
  bool with_entropy = false;
};

/// The log-softmax of the logits x × weightᵀ + bias, at the targets. The logits are made and used
/// a tile of rows at a time, and only the reference holds them whole. That takes one matmul, a
/// second for the gradient of x, and two more if the weight is trained.
/// x: [rows, in], weight: [classes, in], bias: [classes] or undefined, targets: int64 [rows].
LogProbs linear_log_probs(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                          const at::Tensor& targets, const LogProbOptions& options = {});

}  // namespace tactus::ops
