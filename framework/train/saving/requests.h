#pragma once

#include <nlohmann/json.hpp>

#include "train/saving/signals.h"
#include "train/state/state_data.h"

namespace tactus::detail {

/// Signals, and requests to stop, pause or save. What one process has had, all have after a
/// message.
class Requests {
 public:
  explicit Requests(StateData& data) : data_(data) {}

  /// Signals are the host's again whenever fit() has returned.
  void watch_signals(bool enabled) {
    take_own();
    signals_.reset();
    signals_ = std::make_unique<SignalWatch>(enabled, data_.group->size() > 1);
  }

  /// Notes what has come to this process, for the next message.
  void take_own();
  /// One message from every process to all. Returns the `order` that rank 0 gave.
  nlohmann::json exchange(const nlohmann::json& order = nlohmann::json::object());

  /// As of the last message, and so the same in all.
  bool has_agreed_to_stop() const { return has_agreed_to_stop_; }
  bool wants_save() const { return wants_save_; }
  void forget_save() { wants_save_ = false; }
  bool take_pause() { return std::exchange(wants_pause_, false); }
  /// The signal to end, or 0.
  int signal() const { return signal_; }

 private:
  StateData& data_;
  std::unique_ptr<SignalWatch> signals_ = std::make_unique<SignalWatch>(false, false);
  bool wants_pause_ = false;
  bool has_agreed_to_stop_ = false;
  bool wants_save_ = false;
  int signal_ = 0;
};

}  // namespace tactus::detail
