#include "tactus/bert/metrics.h"

#include <ATen/ATen.h>

#include <algorithm>

namespace tactus::bert {

void TokenMean::update(const Batch& /*batch*/, const TensorMap& outputs) {
  const at::Tensor values = values_(outputs);
  sum_ += values.sum(at::kDouble).item<double>();
  count_ += static_cast<double>(values.numel());
}

at::Tensor word_frequency_losses(const Dataset& data, const Tokenizer& tokenizer) {
  constexpr std::int64_t kMostSamples = 100'000;
  const std::int64_t samples = std::min(data.size(), kMostSamples);
  const SpecialTokens special = tokenizer.special();
  std::vector<double> counts(tokenizer.size(), 1);
  for (std::int64_t i = 0; i < samples; ++i) {
    const std::int64_t index = i * data.size() / samples;
    const at::Tensor ids = data.load({&index, 1}).at("input_ids").contiguous();
    for (const std::int64_t id : std::span(ids.const_data_ptr<std::int64_t>(), ids.numel())) {
      // Special tokens are never predicted.
      if (!special.contains(static_cast<TokenId>(id))) ++counts.at(id);
    }
  }
  const at::Tensor frequencies = at::tensor(counts, at::kDouble);
  return -(frequencies / frequencies.sum()).log();
}

}  // namespace tactus::bert
