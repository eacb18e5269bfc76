#pragma once

#include <functional>
#include <string>
#include <utility>

#include "tactus/data/dataset.h"
#include "tactus/train/model.h"

namespace tactus::bert {

/// The mean of a value that each predicted token has.
class TokenMean final : public Metric {
 public:
  using Values = std::function<at::Tensor(const TensorMap& outputs)>;

  TokenMean(std::string name, Values values) : name_(std::move(name)), values_(std::move(values)) {}

  std::string name() const override { return name_; }
  void update(const Batch& batch, const TensorMap& outputs) override;
  double value() const override { return sum_ / count_; }

 private:
  std::string name_;
  Values values_;
  double sum_ = 0;
  double count_ = 0;
};

/// The loss for each token id of a model that knows only how often it occurs in the data: the
/// baseline that BERT must beat. Counts start at 1, and come from at most 100,000 samples.
at::Tensor word_frequency_losses(const Dataset& data, const Tokenizer& tokenizer);

}  // namespace tactus::bert
