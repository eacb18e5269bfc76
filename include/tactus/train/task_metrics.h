#pragma once

#include <functional>
#include <map>
#include <utility>

#include "tactus/train/metric.h"

// Each is exact over a whole evaluation, on any number of processes.
namespace tactus {

/// The mean of the values that a function finds in each batch's outputs.
class MeanMetric : public Metric {
 public:
  using Values = std::function<at::Tensor(const TensorMap& outputs)>;
  explicit MeanMetric(Values values) : values_(std::move(values)) {}

  void reset() override { sum_ = count_ = 0; }
  void update(const Batch& batch, const TensorMap& outputs) override;
  double value() const override { return sum_ / count_; }
  std::optional<std::vector<double>> partial() const override { return {{sum_, count_}}; }
  void merge(const std::vector<double>& partial) override;

 private:
  Values values_;
  double sum_ = 0;
  double count_ = 0;
};

/// Of the outputs "logits" [rows, classes] and "targets" [rows], as scikit-learn computes it. With
/// two classes F1 is that of class 1, and with more the mean over those that occur or are
/// predicted.
class ClassMetric final : public Metric {
 public:
  /// Which figure it reports.
  enum class Kind : std::uint8_t { Accuracy, F1, Matthews };
  ClassMetric(Kind kind, std::int64_t classes) : kind_(kind), classes_(classes) {}

  void reset() override { counts_.clear(); }
  void update(const Batch& batch, const TensorMap& outputs) override;
  double value() const override;
  std::optional<std::vector<double>> partial() const override;
  void merge(const std::vector<double>& partial) override;

 private:
  struct Counts {
    double actual = 0;
    double predicted = 0;
    double hits = 0;
  };

  Kind kind_;
  std::int64_t classes_;
  std::map<std::int64_t, Counts> counts_;
};

/// Of the outputs "logits" [rows, 1] and "targets" [rows], as SciPy computes it: NaN if either is
/// constant. It keeps every pair.
class Correlation final : public Metric {
 public:
  /// Which figure it reports.
  enum class Kind : std::uint8_t { Pearson, Spearman };
  explicit Correlation(Kind kind) : kind_(kind) {}

  void reset() override { pairs_.clear(); }
  void update(const Batch& batch, const TensorMap& outputs) override;
  double value() const override;
  std::optional<std::vector<double>> partial() const override { return pairs_; }
  void merge(const std::vector<double>& partial) override {
    pairs_.insert(pairs_.end(), partial.begin(), partial.end());
  }

 private:
  Kind kind_;
  /// Each prediction, followed by its target.
  std::vector<double> pairs_;
};

namespace detail {

/// The likeliest class of each row. A single logit is that of class 1 against class 0.
at::Tensor predicted_classes(const at::Tensor& logits);

}  // namespace detail
}  // namespace tactus
