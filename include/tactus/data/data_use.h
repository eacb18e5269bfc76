#pragma once

#include <cstdint>
#include <optional>

#include "tactus/data/sample.h"

namespace tactus {

/// What a dataset is for, which settles the keys that its table leaves out.
struct DataUse {
  Targets targets = Targets::None;
  /// The most tokens that the model takes at once, if that is known.
  std::optional<std::int64_t> longest_sample;
  /// Its texts are proteins, which do not run on from one row to the next.
  bool has_sequences = false;
  /// It is an evaluator's.
  bool is_scored = false;
};

}  // namespace tactus
