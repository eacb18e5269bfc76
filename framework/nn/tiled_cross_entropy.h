#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "distributed/tensor_parallel.h"
#include "ops/recompute.h"
#include "tactus/ops/cross_entropy.h"
#include "tactus/ops/log_probs.h"

namespace tactus::nn {

struct TiledDecoder {
  /// Of some rows. With a group, it gives only this process's share of the classes.
  ops::Computation logits;
  /// What that uses. The bias may be undefined.
  std::vector<at::Tensor> weights;
  at::Tensor bias;
  /// Of the whole decoder.
  std::int64_t classes;
  const detail::TensorParallel* group = nullptr;
};

/// The most rows whose logits tiled_cross_entropy() holds at once.
inline std::int64_t rows_per_split_tile(std::int64_t own_classes, bool is_on_gpu) {
  return std::max<std::int64_t>(1, (std::int64_t{1} << (is_on_gpu ? 28 : 23)) / own_classes);
}

/// ops::linear_cross_entropy() for logits that are made in any way. The processes of a group
/// exchange four numbers for each row, and no logits.
ops::CrossEntropy tiled_cross_entropy(const at::Tensor& x, const TiledDecoder& decoder,
                                      const at::Tensor& targets, double smoothing,
                                      const at::Tensor& row_weights);

/// The same for ops::linear_log_probs().
ops::LogProbs tiled_log_probs(const at::Tensor& x, const TiledDecoder& decoder,
                              const at::Tensor& targets, const ops::LogProbOptions& options);

}  // namespace tactus::nn
