#include "tactus/callbacks/reduce_on_plateau.h"

#include <algorithm>
#include <cmath>

#include "tactus/core/log.h"
#include "tactus/optim/optimizer.h"
#include "tactus/train/saved_state.h"

namespace tactus {

void ReduceOnPlateauOptions::declare(OptionSet& options) {
  detail::WatchedMetric::declare(*this, options);
  options.add("factor", factor, "What each reduction multiplies the rate by.").above(0).below(1);
  options.add("patience", patience, "The readings in a row that may fail to improve on the best.")
      .at_least(0);
  options.add("threshold", threshold, "A new best must beat the last by more than this.")
      .at_least(0);
  options.add_choice("threshold_mode", threshold_mode, {"rel", "abs"},
                     "Whether `threshold` is a share of the best, or in the metric's unit.");
  options.add("cooldown", cooldown, "The readings after a reduction that do not use up `patience`.")
      .at_least(0);
  options.add("min_lr", min_lr, "The least that `optimizer.lr` is reduced to.").at_least(0);
}

void ReduceOnPlateau::on_event(Event event, const State& state, Control& control) {
  if (event == Event::AFTER_LOAD && !metric_.has_history(state)) history_ = {};
  const std::optional<double> reading = metric_.follow(event, state);
  if (!reading) return;
  auto& [best, bad_readings, cooldown_left] = history_;
  if (is_improvement(*reading)) {
    best = reading;
    bad_readings = 0;
  } else {
    ++bad_readings;
  }
  if (cooldown_left > 0) {
    --cooldown_left;
    bad_readings = 0;
  }
  if (bad_readings <= options_.patience) return;
  reduce(state, control);
  cooldown_left = options_.cooldown;
  bad_readings = 0;
}

bool ReduceOnPlateau::is_improvement(double reading) const {
  if (!history_.best) return std::isfinite(reading);
  const double best = *history_.best;
  const double unit = options_.threshold_mode == ThresholdMode::Relative ? std::abs(best) : 1;
  return metric_.gain(reading, best) > options_.threshold * unit;
}

void ReduceOnPlateau::reduce(const State& state, Control& control) const {
  constexpr double kLeastChange = 1e-8;  // PyTorch's eps
  const double base = state.optimizer().learning_rate();
  const double rate = base * state.learning_rate_scale();
  const double reduced = std::max(rate * options_.factor, options_.min_lr);
  if (rate - reduced <= kLeastChange) return;
  control.set_learning_rate_scale(reduced / base);
  if (state.rank() > 0) return;
  log::info("The {} has stopped improving, so the learning rate is now scaled by {:.3g}",
            metric_.description(), reduced / base);
}

void ReduceOnPlateau::save_state(SavedState& saved) const {
  metric_.save(saved.values);
  if (history_.best) saved.values["best"] = *history_.best;
  saved.values["bad_readings"] = history_.bad_readings;
  saved.values["cooldown_left"] = history_.cooldown_left;
}

void ReduceOnPlateau::load_state(const SavedState& saved) {
  history_ = {};
  if (!metric_.load(saved.values)) return;
  if (saved.values.contains("best")) history_.best = saved.values.at("best").get<double>();
  saved.values.at("bad_readings").get_to(history_.bad_readings);
  saved.values.at("cooldown_left").get_to(history_.cooldown_left);
}

}  // namespace tactus
