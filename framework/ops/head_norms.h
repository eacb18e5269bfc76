#pragma once

#include <ATen/core/Tensor.h>

#include "tactus/ops/attention.h"

namespace tactus::ops {

/// RMSNorm's weights, each [head width], for every head of the queries and of the keys.
struct HeadNorms {
  at::Tensor of_queries, of_keys;
  double epsilon;
};

/// rotate_queries_and_keys(), after an rms_norm() of each of their heads. A GPU does it in one
/// launch.
at::Tensor normalize_and_rotate(const at::Tensor& qkv, const HeadNorms& norms,
                                const at::Tensor& table, HeadCounts heads);

}  // namespace tactus::ops
