#pragma once

#include "tactus/algorithms/weight_average.h"
#include "tactus/config/options.h"

namespace tactus {

/// The options of Ema.
struct EmaOptions {
  Time half_life = "0.02dur";
  Time start = "0ba";
  Interval interval = "1ba";

  void declare(OptionSet& options);
};

/// Evaluates and exports an exponential moving average of the weights.
class Ema final : public detail::WeightAverage {
 public:
  using Options = EmaOptions;

  explicit Ema(const Options& options = {})
      : WeightAverage(options.start, options.interval), half_life_(validated(options).half_life) {}

 private:
  double share_of_next(const Progress& progress, std::int64_t count,
                       const Timestamp& latest) const override;

  Time half_life_;
};

}  // namespace tactus
