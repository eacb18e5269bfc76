#include "tactus/train/benchmark.h"

#include "tactus/data/batch.h"

namespace tactus {

Batch Benchmark::load(std::span<const std::int64_t> indices) const {
  Batch batch{.indices = {indices.begin(), indices.end()}};
  for (const std::int64_t index : indices) batch.keys.push_back(RandomKey(0)[index]);
  return batch;
}

}  // namespace tactus
