#include "tasks/causal_lm/scored_positions.h"

#include <ATen/ATen.h>

#include "tactus/data/sample.h"

namespace tactus::tasks {

const at::Tensor& labels_on_host(const Batch& batch) {
  return batch.on_host().at(batch.per_token.contains("labels") ? "labels" : "input_ids");
}

at::Tensor scored_positions(const Batch& batch) {
  const auto labels = labels_on_host(batch).accessor<std::int64_t, 1>();
  std::vector<std::int64_t> positions;
  for (std::size_t i = 1; i < batch.offsets.size(); ++i) {
    for (std::int64_t next = batch.offsets[i - 1] + 1; next < batch.offsets[i]; ++next) {
      if (labels[next] != kNoLabel) positions.push_back(next - 1);
    }
  }
  return at::tensor(positions);
}

}  // namespace tactus::tasks
