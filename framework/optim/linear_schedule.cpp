#include "tactus/optim/linear_schedule.h"

#include <cmath>

#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus {

void LinearScheduleOptions::declare(OptionSet& options) {
  options.add("warmup", warmup, "How long the rate takes to rise from 0.");
  options
      .add("t_max", t_max, "When the decay ends. Set it to keep the schedule when extending a run.")
      .check([this] {
        if (t_max.count() == 0) throw InputError("expected a time above zero");
      });
  options.add("final_factor", final_factor, "The share of the rate that is left at `t_max`.")
      .at_least(0);
  options.review({"warmup", "t_max"}, [this](Review& review) {
    const std::string length = review.recipe().text_at("train.max_duration");
    if (length.empty()) return;
    const auto in_run = [&](Time span) {
      return span.unit() == TimeUnit::Duration ? span.of(Time::parse(length)) : span;
    };
    if (in_run(warmup).unit() == in_run(t_max).unit() && in_run(warmup) > in_run(t_max)) {
      log::warning("scheduler.warmup ({}) is longer than the schedule ({})", warmup.to_string(),
                   in_run(t_max).to_string());
    }
  });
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
