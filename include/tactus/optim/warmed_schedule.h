#pragma once

#include <cmath>
#include <numbers>
#include <utility>

#include "tactus/config/options.h"
#include "tactus/optim/schedule.h"

namespace tactus::detail {

inline void declare_warmup(Time& warmup, OptionSet& options) {
  options.add("warmup", warmup, "How long the rate takes to rise from 0.");
}

/// Goes from 0 to 1 as `share` does, slowly at both ends.
inline double half_cosine(double share) { return (1 - std::cos(std::numbers::pi * share)) / 2; }

/// Rises from 0 to 1 during `warmup`, and then follows the curve that its options describe.
template <class Curve>
class WarmedSchedule final : public Schedule {
 public:
  using Options = Curve;

  explicit WarmedSchedule(Curve curve = {}) : curve_(validated(std::move(curve))) {}

  double factor(const Progress& progress) const override {
    const double warmed = progress.fraction_of(curve_.warmup);
    return warmed < 1 ? warmed : curve_.after_warmup(progress);
  }

  const Curve& curve() const { return curve_; }

 private:
  Curve curve_;
};

}  // namespace tactus::detail
