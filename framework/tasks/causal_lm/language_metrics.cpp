#include "tasks/causal_lm/language_metrics.h"

#include <ATen/ATen.h>

#include <cmath>
#include <numbers>
#include <span>

namespace tactus::tasks {

void LanguageMetric::update(const Batch& /*batch*/, const TensorMap& outputs) {
  nats_ += outputs.at("nats").item<double>();
  const at::Tensor targets = outputs.at("targets").cpu().contiguous();
  for (const std::int64_t id : std::span(targets.const_data_ptr<std::int64_t>(), targets.numel())) {
    units_ += kind_ == Kind::Perplexity
                  ? 1
                  : static_cast<double>(tokenizer_->bytes_in(static_cast<TokenId>(id)));
  }
}

double LanguageMetric::value() const {
  return kind_ == Kind::Perplexity ? std::exp(nats_ / units_) : nats_ / units_ / std::numbers::ln2;
}

void LanguageMetric::merge(const std::vector<double>& partial) {
  nats_ += partial.at(0);
  units_ += partial.at(1);
}

}  // namespace tactus::tasks
