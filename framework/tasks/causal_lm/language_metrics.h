#pragma once

#include "tactus/tokenizers/tokenizer.h"
#include "tactus/train/metric.h"

namespace tactus::tasks {

/// A language model's loss in another unit. It reads the outputs "nats", which is the batch's sum,
/// and "targets".
class LanguageMetric final : public Metric {
 public:
  enum class Kind : std::uint8_t { Perplexity, BitsPerByte };

  LanguageMetric(Kind kind, const Tokenizer& tokenizer) : kind_(kind), tokenizer_(&tokenizer) {}

  void reset() override { nats_ = units_ = 0; }
  void update(const Batch& batch, const TensorMap& outputs) override;
  double value() const override;
  std::optional<std::vector<double>> partial() const override { return {{nats_, units_}}; }
  void merge(const std::vector<double>& partial) override;

 private:
  Kind kind_;
  const Tokenizer* tokenizer_;
  double nats_ = 0;
  /// Tokens, or bytes.
  double units_ = 0;
};

}  // namespace tactus::tasks
