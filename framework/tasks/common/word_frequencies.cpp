#include "tasks/common/word_frequencies.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "tactus/data/batch.h"

namespace tactus::tasks {

std::vector<double> token_counts(const Dataset& data, const Tokenizer& tokenizer) {
  constexpr std::int64_t kMostSamples = 100'000;
  const std::int64_t samples = std::min(data.size(), kMostSamples);
  std::vector<double> counts(tokenizer.size());
  constexpr std::int64_t kAtOnce = 256;
  std::vector<std::int64_t> indices;
  for (std::int64_t i = 0; i < samples; ++i) {
    indices.push_back(i * data.size() / samples);
    if (std::ssize(indices) < kAtOnce && i + 1 < samples) continue;
    const at::Tensor ids = data.load(std::exchange(indices, {})).at("input_ids").contiguous();
    for (const std::int64_t id : std::span(ids.const_data_ptr<std::int64_t>(), ids.numel())) {
      ++counts.at(id);
    }
  }
  return counts;
}

at::Tensor word_frequency_losses(const Dataset& data, const Tokenizer& tokenizer) {
  std::vector<double> counts = token_counts(data, tokenizer);
  // Special tokens are never predicted.
  for (TokenId id = 0; id < tokenizer.size(); ++id) {
    if (tokenizer.is_special(id)) counts[id] = 0;
  }
  const at::Tensor frequencies = at::tensor(counts, at::kDouble) + 1;
  return -(frequencies / frequencies.sum()).log();
}

}  // namespace tactus::tasks
