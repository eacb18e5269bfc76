#pragma once

#include <cstdint>

#include "tactus/config/options.h"
#include "tactus/train/metric.h"

namespace tactus {

struct TopKAccuracyOptions {
  std::int64_t k = 5;

  void declare(OptionSet& options);
};

/// How often the target is among the `k` likeliest classes. The model's outputs or predictions
/// must have "logits" [rows, classes] and "targets" [rows].
class TopKAccuracy final : public Metric {
 public:
  using Options = TopKAccuracyOptions;

  explicit TopKAccuracy(const Options& options = {}) : options_(validated(options)) {}

  void reset() override { hits_ = rows_ = 0; }
  void update(const Batch& batch, const TensorMap& outputs) override;
  double value() const override { return hits_ / rows_; }
  bool needs_predictions() const override { return true; }
  std::optional<std::vector<double>> partial() const override { return {{hits_, rows_}}; }
  void merge(const std::vector<double>& partial) override {
    hits_ += partial.at(0);
    rows_ += partial.at(1);
  }

 private:
  Options options_;
  double hits_ = 0;
  double rows_ = 0;
};

}  // namespace tactus
