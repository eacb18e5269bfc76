#pragma once

#include <algorithm>
#include <cstdint>

namespace tactus::ops {

/// The most rows whose logits the fused cross-entropy holds at once. The CPU's are enough for its
/// matmuls to run at full speed. Each tile reads the weight and adds to its gradient, so a GPU's
/// are as large as 1 GiB in bf16.
inline std::int64_t cross_entropy_tile_rows(std::int64_t classes, bool is_on_gpu) {
  constexpr std::int64_t kOnCpu = 384;
  return is_on_gpu ? std::max(kOnCpu, (std::int64_t{1} << 29) / std::max<std::int64_t>(1, classes))
                   : kOnCpu;
}

}  // namespace tactus::ops
