#pragma once

#include <functional>
#include <utility>

#include "tactus/data/dataset.h"
#include "tactus/train/model.h"

namespace tactus::bert {

/// The mean of a value that each predicted token has.
class TokenMean final : public Metric {
 public:
  using Values = std::function<at::Tensor(const TensorMap& outputs)>;

  explicit TokenMean(Values values) : values_(std::move(values)) {}

  void reset() override { sum_ = count_ = 0; }
  void update(const Batch& batch, const TensorMap& outputs) override;
  double value() const override { return sum_ / count_; }
  std::optional<std::vector<double>> partial() const override { return {{sum_, count_}}; }
  void merge(const std::vector<double>& partial) override {
    sum_ += partial.at(0);
    count_ += partial.at(1);
  }

 private:
  Values values_;
  double sum_ = 0;
  double count_ = 0;
};

/// The loss for each token id of a model that knows only how often it occurs in the data: the
/// baseline that BERT must beat. Counts start at 1, and come from at most 100,000 samples.
at::Tensor word_frequency_losses(const Dataset& data, const Tokenizer& tokenizer);

}  // namespace tactus::bert
