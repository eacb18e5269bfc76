#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tactus/train/algorithm.h"
#include "tactus/train/interval.h"

namespace tactus::detail {

/// Keeps State::averaged_weights(): from `start` on, at each interval, it moves them some of the
/// way towards the weights being trained.
class WeightAverage : public Algorithm {
 public:
  bool matches(Event event, const State& state) const final;
  void apply(Event event, State& state, Control& control) final;
  std::vector<std::string> claims() const final { return {kAveragedWeights}; }
  void save_state(SavedState& saved) const final;
  void load_state(const SavedState& saved) final;

 protected:
  WeightAverage(Time start, Interval interval) : start_(start), interval_(std::move(interval)) {}

  /// The share of the new weights in an average that already has `count`, the last from `latest`.
  virtual double share_of_next(const Progress& progress, std::int64_t count,
                               const Timestamp& latest) const = 0;

 private:
  void update(State& state);

  Time start_;
  Interval interval_;
  std::int64_t count_ = 0;
  Timestamp latest_;
};

}  // namespace tactus::detail
