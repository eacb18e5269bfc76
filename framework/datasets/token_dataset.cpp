#include "tactus/data/token_dataset.h"

#include <ATen/ops/tensor.h>

#include <algorithm>

#include "tactus/core/errors.h"
#include "tactus/data/batch.h"
#include "tasks/common/collation.h"
#include "text/store/token_store.h"

namespace tactus {

Batch TokenDataset::load(std::span<const std::int64_t> indices) const {
  std::vector<SampleView> samples;
  samples.reserve(indices.size());
  for (const std::int64_t index : indices) samples.push_back(samples_.at(index));
  Batch batch = detail::batch_of(samples);
  const auto fail = [] { throw Error("a sample's details are not those of its Targets"); };
  builder_->collate({.samples = samples, .fail_damaged = fail}, batch);
  return batch;
}

std::string TokenDataset::fingerprint() const {
  detail::Checksum checksum;
  for (const Sample& sample : samples_) detail::add_to_fingerprint(sample, checksum);
  return checksum.hex();
}

}  // namespace tactus
