#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tactus/core/progress.h"

namespace tactus::detail {

/// How far a run has come, in time and among the events. The training loop advances it.
class RunClock {
 public:
  /// A run whose length was not given takes that of a checkpoint which has none.
  explicit RunClock(const Progress& start, bool is_length_given = true)
      : progress_(start), is_length_given_(is_length_given) {}

  const Progress& progress() const { return progress_; }
  const Timestamp& now() const { return progress_.now; }
  /// As it will be after the batch that is under way.
  const Progress& planned() const { return planned_; }
  /// Without the batches that another program trained and its schedule did not count.
  Progress for_schedule() const;
  /// The last event after the latest batch that is done with: where a resumed run carries on.
  Event position() const { return position_; }

  /// Whether the events before the next batch have been emitted, and its source has yet to give it.
  bool awaits_batch() const { return awaits_batch_; }
  void set_awaits_batch(bool awaits) { awaits_batch_ = awaits; }

  void plan_batch(std::int64_t samples, std::int64_t tokens, bool completes_epoch);
  void count_batch(std::int64_t samples, std::int64_t tokens, std::chrono::nanoseconds elapsed,
                   bool completes_epoch);
  /// Counts the epoch or the iteration that this event ends.
  void count_span(Event end);
  void move_past(Event event) { position_ = event; }
  /// No batch follows. Only the first event at which that is known counts.
  void note_ending(Event next);
  void set_length(Time length) { progress_.max_duration = length; }
  void forget_ending() { progress_.ending_since.reset(); }

  /// Carries on from another program's run, between two batches.
  void take_over(const Timestamp& now, std::int64_t schedule_lag);
  /// Begins the epoch again if it has fewer samples than the clock has counted in it.
  void fit_to_epoch_of(std::int64_t samples);

  void save(nlohmann::json& saved) const;
  void load(const nlohmann::json& saved);
  /// Only the time, for a run that does not train.
  void load_time(const nlohmann::json& saved);
  bool has_length_of(const nlohmann::json& saved) const;

 private:
  bool goes_on_without_length(const nlohmann::json& saved) const;

  Progress progress_;
  bool is_length_given_;
  Progress planned_;
  Event position_ = Event::ITERATION_CHECKPOINT;
  std::int64_t schedule_lag_ = 0;
  bool awaits_batch_ = false;
};

}  // namespace tactus::detail
