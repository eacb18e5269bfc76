#pragma once

#include <cstdint>
#include <vector>

#include "tactus/ops/sequences.h"

namespace tactus::ops {

/// A batch's sequences, padded so that few shapes occur, since each shape needs its own CUDA
/// graphs. The added tokens form sequences of their own, and so change no other token.
struct GraphLayout {
  explicit GraphLayout(const Sequences& sequences);

  /// At most an eighth more than there were, or 127 more.
  std::int64_t tokens;
  /// No sequence is longer.
  std::int64_t longest;
  /// Some sequences at the end may be empty.
  std::vector<std::int32_t> offsets;
};

}  // namespace tactus::ops
