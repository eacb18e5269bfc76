#pragma once

#include <optional>
#include <string>

#include "tactus/core/progress.h"
#include "tactus/data/dataset.h"

namespace tactus::detail {

/// Works out how many batches a time spans, from the averages of the first epoch.
class Plan {
 public:
  Plan(const Progress& progress, const Dataset& data);

  /// Empty for wall time, and for tokens of data that has none.
  std::optional<double> batches_in(Time span) const;
  /// A `dur` in the run's own unit.
  Time resolve(Time span) const { return progress_.resolve(span); }

  /// These describe it for people.
  std::string data() const;
  std::string steps() const;
  std::string firings(Time every) const;

 private:
  bool is_exact(Time span) const { return resolve(span).unit() <= TimeUnit::Batch; }

  Progress progress_;
  std::int64_t samples_;
  std::int64_t batches_;
  double tokens_;
  bool has_counted_all_;
};

}  // namespace tactus::detail
