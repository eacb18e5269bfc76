#include "tactus/optim/endless_schedules.h"

#include <algorithm>
#include <cmath>

namespace tactus {
namespace {

// A boundary that has been reached must not be missed by a rounding error.
double whole_part(double count) { return std::floor(count + 1e-9); }

void declare_gamma(double& gamma, OptionSet& options) {
  options.add("gamma", gamma, "What the rate is multiplied by each time.").above(0).at_most(1);
}

}  // namespace

void ConstantScheduleOptions::declare(OptionSet& options) {
  detail::declare_warmup(warmup, options);
}

void StepScheduleOptions::declare(OptionSet& options) {
  detail::declare_warmup(warmup, options);
  options.add("step_size", step_size, "How often the rate drops, from the run's start.").above(0);
  declare_gamma(gamma, options);
}

double StepScheduleOptions::after_warmup(const Progress& progress) const {
  return std::pow(gamma, whole_part(progress.fraction_of(step_size)));
}

void MultiStepScheduleOptions::declare(OptionSet& options) {
  detail::declare_warmup(warmup, options);
  options.add("milestones", milestones, "When the rate drops, from the run's start.").required();
  declare_gamma(gamma, options);
}

double MultiStepScheduleOptions::after_warmup(const Progress& progress) const {
  return std::pow(gamma, std::ranges::count_if(milestones, [&](Time milestone) {
                    return progress.fraction_of(milestone) >= 1;
                  }));
}

void ExponentialScheduleOptions::declare(OptionSet& options) {
  detail::declare_warmup(warmup, options);
  options.add("decay_period", decay_period, "How long the rate takes to fall by `gamma`.").above(0);
  declare_gamma(gamma, options);
}

double ExponentialScheduleOptions::after_warmup(const Progress& progress) const {
  return std::pow(gamma, progress.spans_after(warmup, decay_period));
}

void InverseSqrtScheduleOptions::declare(OptionSet& options) {
  detail::declare_warmup(warmup, options);
  options.add("timescale", timescale, "The rate halves three of these after the warm-up.")
      .above(0)
      .by_default("`warmup`");
  options.review({"timescale", "warmup"}, [this](Review& review) {
    if (!timescale && warmup.count() == 0) review.fail("timescale", "set it, or a warmup");
  });
}

double InverseSqrtScheduleOptions::after_warmup(const Progress& progress) const {
  return 1 / std::sqrt(1 + progress.spans_after(warmup, timescale.value_or(warmup)));
}

void CosineRestartsOptions::declare(OptionSet& options) {
  detail::declare_warmup(warmup, options);
  options.add("t_0", t_0, "The length of the first cycle, which follows the warm-up.").above(0);
  options.add("t_mult", t_mult, "How much longer each cycle is than the last.").at_least(1);
  options.add("final_factor", final_factor, "The share of the rate that a cycle falls to.")
      .at_least(0);
}

double CosineRestartsOptions::after_warmup(const Progress& progress) const {
  // In units of t_0, cycle n is t_multⁿ long, and begins at the sum of those before it.
  const double elapsed = progress.spans_after(warmup, t_0);
  double share = elapsed - whole_part(elapsed);
  if (t_mult > 1) {
    const double cycle = whole_part(std::log1p(elapsed * (t_mult - 1)) / std::log(t_mult));
    const double length = std::pow(t_mult, cycle);
    share = (elapsed - ((length - 1) / (t_mult - 1))) / length;
  }
  return std::lerp(1.0, final_factor, detail::half_cosine(share));
}

}  // namespace tactus
