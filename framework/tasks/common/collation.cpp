#include "tasks/common/collation.h"

#include <ATen/ATen.h>

namespace tactus::detail {

Batch batch_of(std::span<const SampleView> samples) {
  Batch batch{.offsets = {0}};
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> tags;
  std::vector<std::int64_t> segments;
  const bool has_pairs = std::ranges::any_of(samples, &SampleView::second);
  const bool has_tags =
      std::ranges::any_of(samples, [](const SampleView& sample) { return !sample.tags.empty(); });
  for (const SampleView& sample : samples) {
    if (has_pairs) {
      segments.resize(ids.size() + sample.second, 0);
      segments.resize(ids.size() + sample.ids.size(), sample.second > 0 ? 1 : 0);
    }
    ids.insert(ids.end(), sample.ids.begin(), sample.ids.end());
    const auto own_tags = has_tags && sample.tags.empty() ? sample.ids : sample.tags;
    tags.insert(tags.end(), own_tags.begin(), own_tags.end());
    batch.offsets.push_back(std::ssize(ids));
  }
  batch.per_token["input_ids"] = at::tensor(ids);
  if (has_pairs) batch.per_token["token_type_ids"] = at::tensor(segments);
  if (has_tags) batch.per_token["labels"] = at::tensor(tags);
  return batch;
}

std::int64_t Collation::class_for(std::int64_t label) const {
  if (classes.empty()) return label;
  if (label < 0 || label >= std::ssize(classes) || classes[label] < 0) fail_damaged();
  return classes[label];
}

at::Tensor Collation::labels(at::ScalarType type) const {
  std::vector<double> all;
  std::ranges::transform(samples, std::back_inserter(all), &SampleView::label);
  return at::tensor(all).to(type);
}

void Collation::renumber(const at::Tensor& labels) const {
  for (std::int64_t& label : numbers_in(labels)) {
    if (label != kNoLabel) label = class_for(label);
  }
}

nlohmann::json Collation::details(std::size_t sample, nlohmann::json::value_t type) const {
  nlohmann::json stored =
      nlohmann::json::parse(samples[sample].details, nullptr, /*allow_exceptions=*/false);
  if (stored.type() != type) fail_damaged();
  return stored;
}

}  // namespace tactus::detail
