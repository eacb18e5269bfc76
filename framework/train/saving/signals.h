#pragma once

#include <csignal>
#include <utility>
#include <vector>

namespace tactus::detail {

/// Notes signals while it lives, for the training loop to act on between steps. A second request
/// to end exits at once, unless it is a SIGHUP. SIGPIPE is ignored.
class SignalWatch {
 public:
  /// If not `enabled`, it installs nothing and reports nothing.
  /// In a job, one signal may arrive by several launchers, so a prompt repeat is no second request.
  SignalWatch(bool enabled, bool in_job);
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  /// The signal that asked the process to end, or 0.
  int termination() const;
  /// Whether SIGUSR1 has come since the last call.
  bool take_save_request();

 private:
  std::vector<std::pair<int, struct sigaction>> replaced_;
};

/// The signal for which is_asked_to_end() is true, or 0.
int ending_signal();

}  // namespace tactus::detail
