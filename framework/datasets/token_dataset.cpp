#include "tactus/data/token_dataset.h"

#include <ATen/ops/tensor.h>

#include <algorithm>

#include "tactus/data/batch.h"
#include "text/store/token_store.h"

namespace tactus {

Batch TokenDataset::load(std::span<const std::int64_t> indices) const {
  std::vector<SampleView> samples;
  samples.reserve(indices.size());
  for (const std::int64_t index : indices) samples.push_back(samples_.at(index));
  return detail::batch_of(samples, targets_);
}

std::string TokenDataset::fingerprint() const {
  detail::Checksum checksum;
  for (const Sample& sample : samples_) detail::add_to_fingerprint(sample, checksum);
  return checksum.hex();
}

Batch detail::batch_of(std::span<const SampleView> samples, Targets targets) {
  Batch batch{.offsets = {0}};
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> tags;
  std::vector<std::int64_t> segments;
  std::vector<double> labels;
  const bool has_pairs = std::ranges::any_of(samples, &SampleView::second);
  const bool needs_tags =
      targets == Targets::NextToken &&
      std::ranges::any_of(samples, [](const SampleView& sample) { return !sample.tags.empty(); });
  for (const SampleView& sample : samples) {
    if (has_pairs) {
      segments.resize(ids.size() + sample.second, 0);
      segments.resize(ids.size() + sample.ids.size(), sample.second > 0 ? 1 : 0);
    }
    ids.insert(ids.end(), sample.ids.begin(), sample.ids.end());
    const auto own_tags = needs_tags && sample.tags.empty() ? sample.ids : sample.tags;
    tags.insert(tags.end(), own_tags.begin(), own_tags.end());
    labels.push_back(sample.label);
    batch.offsets.push_back(std::ssize(ids));
  }

  batch.per_token["input_ids"] = at::tensor(ids);
  if (has_pairs) batch.per_token["token_type_ids"] = at::tensor(segments);
  if (!tags.empty()) {
    batch.per_token[targets == Targets::Texts ? "text_index" : "labels"] = at::tensor(tags);
  }
  if (targets != Targets::Class && targets != Targets::Number && targets != Targets::NextSentence) {
    return batch;
  }
  batch.per_sample[targets == Targets::NextSentence ? "next_sentence_label" : "labels"] =
      at::tensor(labels).to(targets == Targets::Number ? at::kFloat : at::kLong);
  return batch;
}

}  // namespace tactus
