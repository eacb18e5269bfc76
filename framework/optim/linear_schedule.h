#pragma once

#include "tactus/config/options.h"
#include "tactus/optim/schedule.h"

namespace tactus {

struct LinearScheduleOptions {
  Time warmup = "0ba";
  Time t_max = "1dur";
  double final_factor = 0;

  void declare(OptionSet& options);
};

/// Rises from 0 to 1 during the warm-up, then falls in a straight line until `t_max`.
class LinearSchedule final : public Schedule {
 public:
  using Options = LinearScheduleOptions;

  explicit LinearSchedule(const Options& options = {}) : options_(validated(options)) {}

  double factor(const Progress& progress) const override;

 private:
  Options options_;
};

}  // namespace tactus
