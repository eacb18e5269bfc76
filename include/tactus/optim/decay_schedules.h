#pragma once

#include <cstdint>

#include "tactus/optim/warmed_schedule.h"

// The schedules that fall from 1 to `final_factor` by `t_max`, and stay there.
namespace tactus {

struct LinearScheduleOptions {
  Time warmup = "0ba";
  Time t_max = "1dur";
  double final_factor = 0;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
using LinearSchedule = detail::WarmedSchedule<LinearScheduleOptions>;

struct CosineScheduleOptions {
  Time warmup = "0ba";
  Time t_max = "1dur";
  double final_factor = 0;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
using CosineSchedule = detail::WarmedSchedule<CosineScheduleOptions>;

struct PolynomialScheduleOptions {
  Time warmup = "0ba";
  Time t_max = "1dur";
  double final_factor = 0;
  double power = 2;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
using PolynomialSchedule = detail::WarmedSchedule<PolynomialScheduleOptions>;

enum class DecayShape : std::uint8_t { Linear, Cosine, SquareRoot };

struct WarmupStableDecayOptions {
  Time warmup = "0ba";
  Time t_max = "1dur";
  double final_factor = 0;
  Time decay = "0.1dur";
  DecayShape shape = DecayShape::Linear;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
using WarmupStableDecay = detail::WarmedSchedule<WarmupStableDecayOptions>;

}  // namespace tactus
