#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>

#include "tactus/train/metric_set.h"

namespace tactus::tasks {

/// For figures that need all of an evaluation at once, such as those of a ranking.
class KeptNumbers : public MetricSet {
 public:
  void reset() final { numbers_.clear(); }
  std::optional<std::vector<double>> partial() const final { return numbers_; }
  void merge(const std::vector<double>& partial) final {
    numbers_.insert(numbers_.end(), partial.begin(), partial.end());
  }

 protected:
  void keep(const at::Tensor& values);
  /// All that was kept, as rows of this many numbers in fp64.
  at::Tensor rows_of(std::int64_t width) const;
  const std::vector<double>& numbers() const { return numbers_; }

 private:
  std::vector<double> numbers_;
};

/// A hash that a double holds exactly, to tell rows or texts apart across processes.
double identity_of(std::string_view bytes);
/// The same for the row that a sample was cut from. One of unknown origin is a row of its own.
double row_identity(const Batch& batch, std::int64_t sample);

/// 0 if the divisor is, as scikit-learn and seqeval have it.
inline double ratio_or_zero(double dividend, double divisor) {
  return divisor > 0 ? dividend / divisor : 0;
}

/// Beyond so many classes, none gets figures of its own.
inline constexpr std::size_t kMostReportedClasses = 100;

}  // namespace tactus::tasks
