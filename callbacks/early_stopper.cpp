#include "tactus/callbacks/early_stopper.h"

#include <cmath>
#include <format>

#include "tactus/train/saved_state.h"

namespace tactus {

void EarlyStopperOptions::declare(OptionSet& options) {
  detail::WatchedMetric::declare(*this, options);
  options.add("patience", patience, "Stop at the first reading that is this long after the best.");
  options.add("min_delta", min_delta, "A new best must beat the last by more than this.")
      .at_least(0);
}

void EarlyStopper::on_event(Event event, const State& state, Control& control) {
  if (event == Event::AFTER_LOAD && !metric_.has_history(state)) best_.reset();
  if (event == Event::AFTER_LOAD) latest_.reset();
  const std::optional<double> value = metric_.follow(event, state);
  if (!value) return;
  latest_ = value;
  latest_batch_ = state.timestamp().batch;
  // A first reading that is not finite starts the wait, and any finite one beats it.
  const bool has_best = best_ && std::isfinite(*best_);
  if (has_best ? metric_.gain(*value, *best_) > options_.min_delta
               : !best_ || std::isfinite(*value)) {
    best_ = value;
    best_at_ = state.timestamp();
    return;
  }
  constexpr double kRounding = 1e-9;
  if (state.progress().spans_since(best_at_, options_.patience) < 1 - kRounding) return;
  control.request_stop(std::format("the {} has not improved on {:.4f} since batch {}",
                                   metric_.description(), best_.value_or(0), best_at_.batch));
}

detail::Judge::Criterion EarlyStopper::criterion() const {
  return {options_.metric, options_.evaluator,
          detail::lower_is_better(options_.mode, options_.metric)};
}

std::optional<double> EarlyStopper::reading_at(std::int64_t batch) const {
  return batch == latest_batch_ ? latest_ : std::nullopt;
}

void EarlyStopper::save_state(SavedState& saved) const {
  metric_.save(saved.values);
  if (best_) saved.values.update({{"best", *best_}, {"best_at", best_at_}});
}

void EarlyStopper::load_state(const SavedState& saved) {
  best_.reset();
  if (!metric_.load(saved.values) || !saved.values.contains("best")) return;
  best_ = saved.values.at("best").get<double>();
  saved.values.at("best_at").get_to(best_at_);
}

}  // namespace tactus
