#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "tactus/ops/log_probs.h"

// linear_log_probs() in plain ATen, for logits that are made in any way.
namespace tactus::ops {

/// The most rows whose logits are held at once.
inline std::int64_t log_prob_tile_rows(std::int64_t classes, bool is_on_gpu) {
  return std::max<std::int64_t>(1, (std::int64_t{1} << (is_on_gpu ? 27 : 23)) / classes);
}

/// In at least fp32, and divided by the temperature. An Error unless that is positive.
at::Tensor tempered(const at::Tensor& logits, double temperature);
LogProbs log_probs_of(const at::Tensor& logits, const at::Tensor& targets,
                      const LogProbOptions& options);

/// It must score each row by itself.
using TileScorer = std::function<LogProbs(const at::Tensor& x, const at::Tensor& targets)>;

/// Calls `score` on tiles of so many rows. `parameters` are what else it uses, and may be
/// undefined.
LogProbs tiled_log_probs(const TileScorer& score, const at::Tensor& x, const at::Tensor& targets,
                         std::vector<at::Tensor> parameters, std::int64_t tile_rows);

}  // namespace tactus::ops
