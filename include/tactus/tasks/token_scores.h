#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace tactus::tasks {

/// The options of CausalLM::score_tokens().
struct ScoringOptions {
  /// The logits are divided by it.
  double temperature = 1;
  bool with_entropy = false;
  /// A vocabulary may be padded with rows that are no token. They are in the softmax, as in the
  /// loss and in transformers. This leaves them out, as generation does.
  bool as_sampled = false;
};

/// What a language model makes of the labelled tokens of a batch, in their order. Each tensor is
/// [scored tokens], on the model's device.
struct TokenScores {
  at::Tensor log_probs;     ///< fp32; the only one that has a gradient
  at::Tensor entropy;       ///< fp32, of the softmax that predicts the token; only if asked for
  at::Tensor is_likeliest;  ///< bool: whether no other token is likelier
  /// Sample i has the scored tokens offsets[i] to offsets[i + 1].
  std::vector<std::int64_t> offsets;

  /// int64 [scored tokens], on the model's device: the sample of each.
  at::Tensor samples() const;
  /// fp32 [samples]: each sample's log-likelihood, with a gradient.
  at::Tensor sums() const;
};

}  // namespace tactus::tasks
