#pragma once

#include <optional>
#include <vector>

#include "tactus/optim/warmed_schedule.h"

// The schedules that need no end, so that a longer run simply continues them.
namespace tactus {

/// The options of ConstantSchedule.
struct ConstantScheduleOptions {
  Time warmup = "0ba";

  void declare(OptionSet& options);
  static double after_warmup(const Progress& /*progress*/) { return 1; }
};
/// Warms up, and then holds the rate.
using ConstantSchedule = detail::WarmedSchedule<ConstantScheduleOptions>;

/// The options of StepSchedule.
struct StepScheduleOptions {
  Time warmup = "0ba";
  Time step_size = "1ep";
  double gamma = 0.1;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
/// Warms up, and multiplies the rate by `gamma` at each `step_size`.
using StepSchedule = detail::WarmedSchedule<StepScheduleOptions>;

/// The options of MultiStepSchedule.
struct MultiStepScheduleOptions {
  Time warmup = "0ba";
  std::vector<Time> milestones;
  double gamma = 0.1;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
/// Warms up, and multiplies the rate by `gamma` at each milestone.
using MultiStepSchedule = detail::WarmedSchedule<MultiStepScheduleOptions>;

/// The options of ExponentialSchedule.
struct ExponentialScheduleOptions {
  Time warmup = "0ba";
  Time decay_period = "1ep";
  double gamma = 0.5;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
/// Warms up, and then decays smoothly by `gamma` in each `decay_period`.
using ExponentialSchedule = detail::WarmedSchedule<ExponentialScheduleOptions>;

/// The options of InverseSqrtSchedule.
struct InverseSqrtScheduleOptions {
  Time warmup = "0ba";
  std::optional<Time> timescale;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
/// Warms up, and then decays as the inverse square root of the time.
using InverseSqrtSchedule = detail::WarmedSchedule<InverseSqrtScheduleOptions>;

/// The options of CosineRestarts.
struct CosineRestartsOptions {
  Time warmup = "0ba";
  Time t_0 = "1ep";
  double t_mult = 1;
  double final_factor = 0;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
/// Warms up, and then decays along half a cosine in each cycle.
using CosineRestarts = detail::WarmedSchedule<CosineRestartsOptions>;

}  // namespace tactus
