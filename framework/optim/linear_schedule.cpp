#include "tactus/optim/linear_schedule.h"

#include <cmath>

#include "tactus/core/errors.h"

namespace tactus {

void LinearScheduleOptions::declare(OptionSet& options) {
  options.add("warmup", warmup, "How long the rate takes to rise from 0.");
  options.add("t_max", t_max, "When the decay ends. Set it to keep the schedule when extending a run.")
      .check([this] {
        if (t_max.count() == 0) throw InputError("expected a time above zero");
      });
  options.add("final_factor", final_factor, "The share of the rate that is left at `t_max`.")
      .at_least(0);
}

double LinearSchedule::factor(const Progress& progress) const {
  const double warmed = progress.fraction_of(options_.warmup);
  if (warmed < 1) return warmed;
  const double elapsed = progress.fraction_of(options_.t_max);
  if (elapsed >= 1) return options_.final_factor;
  // The share of t_max that the warm-up took. If their units differ, this assumes a steady pace.
  const double warmup_share = elapsed / warmed;
  return std::lerp(1.0, options_.final_factor, (elapsed - warmup_share) / (1 - warmup_share));
}

}  // namespace tactus
