#pragma once

#include <optional>

#include "train/saving/requests.h"
#include "train/saving/run_storage.h"
#include "train/saving/sharded_saves.h"

namespace tactus::detail {

/// The training loop's dealings with the disk and with signals. Every process must make the
/// same calls, though only rank 0 has savers.
class Checkpointer {
 public:
  /// Claims the run folder for training from the run's present state.
  explicit Checkpointer(RunStorage& storage);

  /// Offers the savers the present state. After a signal to end, it saves and throws Interrupted.
  void offer_save();
  void wait_for_saves();
  /// Has every saver write, and returns when that is safe.
  void save_now();
  void watch_signals(bool enabled) { requests_.watch_signals(enabled); }
  /// Makes a signal, or a request to stop or to save, that any process has had known to all.
  void synchronize_requests();
  bool has_agreed_to_stop() const { return requests_.has_agreed_to_stop(); }
  bool take_agreed_pause() { return requests_.take_pause(); }
  bool asked_to_end();
  /// After a signal to end it throws Interrupted, for a run that has nothing to save yet.
  void end_unsaved_if_asked();
  bool has_resumed() const { return storage_.resumed_; }

  /// Finds the checkpoint that roll_back() would load.
  bool can_roll_back();
  void roll_back();

 private:
  void claim(RunFolder& folder);
  void set_aside_later_checkpoints(const RunFolder& folder) const;
  /// Training goes on from the present state, as a new segment of the run's history.
  void begin_segment(const RunFolder& folder);
  void open_savers(const RunFolder& folder);
  /// Returns whether rank 0 knew of a request for this save.
  bool offer(const SavePoint& point);
  void lead_offer(SavePoint point);
  bool follow_offer();
  Snapshot lead_capture(const Saver& saver, bool weights_only);
  void finish_writes();
  void announce_written(Saver& saver);
  std::filesystem::path find_last_good();

  RunStorage& storage_;
  RunContext& run_;
  Stepper& stepper_;
  Requests requests_;
  ShardedSaves sharded_saves_{run_};
  std::filesystem::path last_good_;
  Ancestry ancestry_;
};

}  // namespace tactus::detail
