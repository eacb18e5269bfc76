#include "tactus/tasks/word_frequencies.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "tactus/data/batch.h"

namespace tactus::tasks {

at::Tensor word_frequency_losses(const Dataset& data, const Tokenizer& tokenizer) {
  constexpr std::int64_t kMostSamples = 100'000;
  const std::int64_t samples = std::min(data.size(), kMostSamples);
  std::vector<double> counts(tokenizer.size(), 1);
  constexpr std::int64_t kAtOnce = 256;
  std::vector<std::int64_t> indices;
  for (std::int64_t i = 0; i < samples; ++i) {
    indices.push_back(i * data.size() / samples);
    if (std::ssize(indices) < kAtOnce && i + 1 < samples) continue;
    const at::Tensor ids = data.load(std::exchange(indices, {})).at("input_ids").contiguous();
    for (const std::int64_t id : std::span(ids.const_data_ptr<std::int64_t>(), ids.numel())) {
      // Special tokens are never predicted.
      if (!tokenizer.is_special(static_cast<TokenId>(id))) ++counts.at(id);
    }
  }
  const at::Tensor frequencies = at::tensor(counts, at::kDouble);
  return -(frequencies / frequencies.sum()).log();
}

}  // namespace tactus::tasks
