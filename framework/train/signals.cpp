#include "tactus/train/signals.h"

#include <unistd.h>

#include <atomic>

namespace tactus::detail {
namespace {

std::atomic<int> termination_signal = 0;
std::atomic<bool> save_signalled = false;

void note_signal(int signal) {
  if (signal == SIGUSR1) {
    save_signalled = true;
  } else if (termination_signal.exchange(signal) != 0) {
    _exit(128 + signal);
  }
}

}  // namespace

SignalWatch::SignalWatch(bool enabled) {
  if (!enabled) return;
  termination_signal = 0;
  save_signalled = false;
  struct sigaction action = {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1}) {
    struct sigaction previous = {};
    sigaction(signal, nullptr, &previous);
    // Under nohup, closing the terminal must not end the run.
    if (signal == SIGHUP && previous.sa_handler == SIG_IGN) continue;
    sigaction(signal, &action, nullptr);
    replaced_.emplace_back(signal, previous);
  }
}

SignalWatch::~SignalWatch() {
  for (const auto& [signal, previous] : replaced_) sigaction(signal, &previous, nullptr);
}

int SignalWatch::termination() const { return replaced_.empty() ? 0 : termination_signal.load(); }

bool SignalWatch::take_save_request() {
  return !replaced_.empty() && save_signalled.exchange(false);
}

}  // namespace tactus::detail
