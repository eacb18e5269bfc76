#pragma once

#include "tactus/algorithms/weight_average.h"
#include "tactus/config/options.h"

namespace tactus {

/// The options of Swa.
struct SwaOptions {
  Time start = "0.75dur";
  Interval interval = "1ba";

  void declare(OptionSet& options);
};

/// Evaluates and exports the plain mean of the weights since `start`.
class Swa final : public detail::WeightAverage {
 public:
  using Options = SwaOptions;

  explicit Swa(const Options& options = {}) : WeightAverage(options.start, options.interval) {}

 private:
  double share_of_next(const Progress& progress, std::int64_t count,
                       const Timestamp& latest) const override;
};

}  // namespace tactus
