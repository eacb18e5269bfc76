#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tactus/core/random.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus::tasks {

struct Sampling {
  /// 0 takes the likeliest token.
  double temperature = 0;
  std::optional<std::int64_t> top_k;
  double top_p = 1;
  double min_p = 0;
};

/// Picks a token for each row of the logits, which are fp32 [keys, words]. As in transformers, the
/// temperature applies first, and then `top_k`, `top_p` and `min_p`, each to what is left. On a GPU
/// the host waits once, for the ids alone. Any `entropies` get those of the rows after the
/// temperature, unless that is 0.
std::vector<TokenId> sample_tokens(const at::Tensor& logits, const Sampling& options,
                                   std::span<const RandomKey> keys,
                                   std::span<double> entropies = {});

}  // namespace tactus::tasks
