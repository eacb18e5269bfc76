#pragma once

#include <cstdint>

#include "tactus/optim/warmed_schedule.h"

// The schedules that fall from 1 to `final_factor` by `t_max`, and stay there.
namespace tactus {

/// The options of LinearSchedule.
struct LinearScheduleOptions {
  Time warmup = "0ba";
  Time t_max = "1dur";
  double final_factor = 0;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
/// Warms up, and then decays in a straight line.
using LinearSchedule = detail::WarmedSchedule<LinearScheduleOptions>;

/// The options of CosineSchedule.
struct CosineScheduleOptions {
  Time warmup = "0ba";
  Time t_max = "1dur";
  double final_factor = 0;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
/// Warms up, and then decays along half a cosine.
using CosineSchedule = detail::WarmedSchedule<CosineScheduleOptions>;

/// The options of PolynomialSchedule.
struct PolynomialScheduleOptions {
  Time warmup = "0ba";
  Time t_max = "1dur";
  double final_factor = 0;
  double power = 2;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
/// Warms up, and then decays as a power of the time that is left.
using PolynomialSchedule = detail::WarmedSchedule<PolynomialScheduleOptions>;

/// The curve along which WarmupStableDecay falls.
enum class DecayShape : std::uint8_t { Linear, Cosine, SquareRoot };

/// The options of WarmupStableDecay.
struct WarmupStableDecayOptions {
  Time warmup = "0ba";
  Time t_max = "1dur";
  double final_factor = 0;
  Time decay = "0.1dur";
  DecayShape shape = DecayShape::Linear;

  void declare(OptionSet& options);
  double after_warmup(const Progress& progress) const;
};
/// Warms up, holds the rate, and decays at the end.
using WarmupStableDecay = detail::WarmedSchedule<WarmupStableDecayOptions>;

}  // namespace tactus
