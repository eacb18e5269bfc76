#pragma once

#include <random>

#include "nn/reference.h"

namespace tactus::test {

/// Random sequences, most of which begin with a part of an earlier one: none, some or all of it.
/// Each then adds fewer than `most_added` ids below `words`, and perhaps none.
inline Batch branching_batch(std::uint32_t seed, int count, std::uint32_t most_added,
                             std::uint32_t words) {
  std::mt19937 random(seed);
  std::vector<std::vector<std::int64_t>> sequences;
  for (int i = 0; i < count; ++i) {
    std::vector<std::int64_t> ids;
    if (i > 0 && random() % 5 != 0) {
      ids = random() % 3 == 0 ? sequences[random() % i] : sequences.back();
      if (random() % 3 != 0) ids.resize(random() % (ids.size() + 1));
    }
    const std::size_t added = random() % 5 == 0 ? 0 : random() % most_added;
    const std::size_t length = std::max<std::size_t>(1, ids.size() + added);
    while (ids.size() < length) ids.push_back(static_cast<std::int64_t>(random() % words));
    sequences.push_back(ids);
  }
  return batch_of_sequences(sequences);
}

}  // namespace tactus::test
