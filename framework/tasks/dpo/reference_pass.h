#pragma once

#include "tactus/data/dataset.h"
#include "tactus/train/state.h"
#include "tasks/dpo/dpo.h"

namespace tactus::tasks {

/// The pairs of a dataset that a reference does not know, each once.
struct UnknownPairs {
  UnknownPairs(const Dataset& data, const Reference& reference);

  std::vector<std::int64_t> indices;
  std::vector<Reference::Key> keys;
};

/// Adds them to the model's reference, in every process. The processes share the work, in batches
/// that do not depend on how many they are.
void score_pairs(Dpo& model, const Dataset& data, const UnknownPairs& pairs, const State& state,
                 Control& control);

}  // namespace tactus::tasks
