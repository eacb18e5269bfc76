#include "tactus/optim/decay_schedules.h"

#include <algorithm>
#include <cmath>

#include "tactus/core/log.h"

namespace tactus {
namespace {

template <class Options>
void declare_decay(Options& fields, OptionSet& options) {
  detail::declare_warmup(fields.warmup, options);
  options
      .add("t_max", fields.t_max,
           "When the decay ends. Set it to keep the schedule when extending a run.")
      .above(0);
  options.add("final_factor", fields.final_factor, "The share of the rate that is left at `t_max`.")
      .at_least(0);
  options.review({"warmup", "t_max"}, [&fields](Review& review) {
    const std::string length = review.recipe().text_at("train.max_duration");
    if (length.empty()) return;
    const auto in_run = [&](Time span) {
      return span.unit() == TimeUnit::Duration ? span.of(Time::parse(length)) : span;
    };
    const Time end = in_run(fields.t_max);
    if (in_run(fields.warmup).unit() == end.unit() && in_run(fields.warmup) > end) {
      log::warning("scheduler.warmup ({}) is longer than the schedule ({})",
                   fields.warmup.to_string(), end.to_string());
    }
  });
}

}  // namespace

void LinearScheduleOptions::declare(OptionSet& options) { declare_decay(*this, options); }

double LinearScheduleOptions::after_warmup(const Progress& progress) const {
  return std::lerp(1.0, final_factor, progress.share_between(warmup, t_max));
}

void CosineScheduleOptions::declare(OptionSet& options) { declare_decay(*this, options); }

double CosineScheduleOptions::after_warmup(const Progress& progress) const {
  return std::lerp(1.0, final_factor, detail::half_cosine(progress.share_between(warmup, t_max)));
}

void PolynomialScheduleOptions::declare(OptionSet& options) {
  declare_decay(*this, options);
  options.add("power", power, "The rate follows the share of time left, to this power.").above(0);
}

double PolynomialScheduleOptions::after_warmup(const Progress& progress) const {
  return std::lerp(final_factor, 1.0, std::pow(1 - progress.share_between(warmup, t_max), power));
}

void WarmupStableDecayOptions::declare(OptionSet& options) {
  declare_decay(*this, options);
  options.add("decay", decay, "How long before `t_max` the decay begins.").above(0);
  options.add_choice("shape", shape, {"linear", "cosine", "sqrt"},
                     "The decay's curve. `sqrt` is 1 − √x, which falls fastest at first.");
}

double WarmupStableDecayOptions::after_warmup(const Progress& progress) const {
  // How many decays from now t_max is, which is negative until then.
  const double fallen = std::clamp(1 + progress.spans_after(t_max, decay), 0.0, 1.0);
  switch (shape) {
    case DecayShape::Cosine:
      return std::lerp(1.0, final_factor, detail::half_cosine(fallen));
    case DecayShape::SquareRoot:
      return std::lerp(1.0, final_factor, std::sqrt(fallen));
    default:
      return std::lerp(1.0, final_factor, fallen);
  }
}

}  // namespace tactus
