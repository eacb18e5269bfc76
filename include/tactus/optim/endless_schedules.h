#pragma once

#include <optional>
#include <vector>

#include "tactus/optim/warmed_schedule.h"

// The schedules that need no end, so that a longer run simply continues them.
namespace tactus {

struct ConstantScheduleOptions {
  Time warmup = "0ba";

  void declare(OptionSet& options);
  static double after_warmup(const Progress& /*progress*/) { return 1; }
};
using ConstantSchedule = detail::WarmedSchedule<ConstantScheduleOptions>;

struct StepScheduleOptions {
  Time warmup = "0ba";
  Time step_size = "1ep";
  double gamma = 0.1;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
using StepSchedule = detail::WarmedSchedule<StepScheduleOptions>;

struct MultiStepScheduleOptions {
  Time warmup = "0ba";
  std::vector<Time> milestones;
  double gamma = 0.1;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
using MultiStepSchedule = detail::WarmedSchedule<MultiStepScheduleOptions>;

struct ExponentialScheduleOptions {
  Time warmup = "0ba";
  Time decay_period = "1ep";
  double gamma = 0.5;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
using ExponentialSchedule = detail::WarmedSchedule<ExponentialScheduleOptions>;

struct InverseSqrtScheduleOptions {
  Time warmup = "0ba";
  std::optional<Time> timescale;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
using InverseSqrtSchedule = detail::WarmedSchedule<InverseSqrtScheduleOptions>;

struct CosineRestartsOptions {
  Time warmup = "0ba";
  Time t_0 = "1ep";
  double t_mult = 1;
  double final_factor = 0;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
using CosineRestarts = detail::WarmedSchedule<CosineRestartsOptions>;

}  // namespace tactus
