#pragma once

#include <nlohmann/json.hpp>

#include "train/saving/signals.h"
#include "train/state/state_data.h"

namespace tactus::detail {

/// Signals, and requests to stop or to save. What one process has had, all have after a message.
class Requests {
 public:
  Requests(StateData& data, bool handles_signals)
      : data_(data), signals_(handles_signals, data.group->size() > 1) {}

  /// Notes what has come to this process, for the next message.
  void take_own();
  /// One message from every process to all. Returns the `order` that rank 0 gave.
  nlohmann::json exchange(const nlohmann::json& order = nlohmann::json::object());

  /// As of the last message, and so the same in all.
  bool has_agreed_to_stop() const { return has_agreed_to_stop_; }
  bool wants_save() const { return wants_save_; }
  void forget_save() { wants_save_ = false; }
  /// The signal to end, or 0.
  int signal() const { return signal_; }

 private:
  StateData& data_;
  SignalWatch signals_;
  bool has_agreed_to_stop_ = false;
  bool wants_save_ = false;
  int signal_ = 0;
};

}  // namespace tactus::detail
