#pragma once

#include <optional>

#include "tactus/train/run.h"
#include "tactus/train/signals.h"

namespace tactus::detail {

/// The training loop's dealings with the disk and with signals.
class RunKeeper {
 public:
  /// Claims the run folder for training from the run's present state.
  explicit RunKeeper(Run& run);

  /// Offers the savers the present state. After a signal to end, it saves and throws Interrupted.
  void offer_save();
  void wait_for_saves();
  bool asked_to_end() const { return signals_.termination() != 0; }

  /// Finds the checkpoint that roll_back() would load.
  bool can_roll_back();
  void roll_back();

 private:
  void set_aside_later_checkpoints(const RunFolder& folder) const;
  void open_savers(const RunFolder& folder);
  void offer(SavePoint point);

  Run& run_;
  SignalWatch signals_;
  std::optional<StoredCheckpoint> last_good_;
};

}  // namespace tactus::detail
