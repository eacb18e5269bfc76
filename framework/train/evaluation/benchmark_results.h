#pragma once

#include <string>
#include <vector>

#include "tactus/train/benchmark.h"
#include "tactus/train/state.h"

namespace tactus::detail {

/// The results of a benchmark's rows, which are added in the order of the data.
class BenchmarkResults {
 public:
  BenchmarkResults(std::vector<std::string> score_names, bool keeps_rows);

  void add(std::int64_t row, const RowResult& result);

  /// Each score's mean, and its standard error: the sample's deviation over the root of its size.
  Evaluation summary(std::int64_t batch) const;
  /// The first few, cut to a length that a page can show.
  const LoggedTable& wrong_answers() const { return wrong_answers_; }
  /// A line of JSON for each row, if they are kept.
  const std::string& rows() const { return rows_; }

 private:
  std::vector<std::string> names_;
  bool keeps_rows_;
  /// For each name, each row's score.
  std::vector<std::vector<double>> scores_;
  LoggedTable wrong_answers_{.columns = {"row", "asked", "answered", "expected"}};
  std::string rows_;
};

}  // namespace tactus::detail
