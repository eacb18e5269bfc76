#include "train/saving/signals.h"

#include <unistd.h>

#include <atomic>
#include <ctime>

#include "core/ignored_signals.h"
#include "tactus/train/signals.h"

namespace tactus::detail {
namespace {

std::atomic<int> termination_signal = 0;
std::atomic<bool> save_signalled = false;
std::atomic<bool> is_watching = false;
std::atomic<bool> expects_echoes = false;
std::atomic<std::time_t> signalled_at = 0;

void note_signal(int signal) {
  constexpr std::time_t kEchoSeconds = 2;
  if (signal == SIGUSR1) {
    save_signalled = true;
    return;
  }
  // A terminal that closes sends two: the shell's and the kernel's.
  if (signal == SIGHUP && termination_signal != 0) return;
  const std::time_t now = std::time(nullptr);
  // The time comes first, since the next signal may be handled on another thread.
  if (termination_signal == 0) signalled_at = now;
  const bool is_echo = expects_echoes && now - signalled_at <= kEchoSeconds;
  if (termination_signal.exchange(signal) != 0 && !is_echo) _exit(128 + signal);
}

}  // namespace

SignalWatch::SignalWatch(bool enabled, bool in_job) {
  if (!enabled) return;
  expects_echoes = in_job;
  termination_signal = 0;
  save_signalled = false;
  is_watching = true;
  struct sigaction action = {};
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGPIPE}) {
    struct sigaction previous = {};
    sigaction(signal, nullptr, &previous);
    // A program may also do for itself what nohup does.
    const bool is_ignored = signal == SIGPIPE || was_ignored_at_start(signal) ||
                            (signal == SIGHUP && previous.sa_handler == SIG_IGN);
    action.sa_handler = is_ignored ? SIG_IGN : note_signal;
    sigaction(signal, &action, nullptr);
    replaced_.emplace_back(signal, previous);
  }
}

SignalWatch::~SignalWatch() {
  if (!replaced_.empty()) is_watching = false;
  // An echo may still come while the process is leaving.
  if (termination() == SIGHUP || (termination() != 0 && expects_echoes)) return;
  for (const auto& [signal, previous] : replaced_) sigaction(signal, &previous, nullptr);
}

int SignalWatch::termination() const { return replaced_.empty() ? 0 : termination_signal.load(); }

bool SignalWatch::take_save_request() {
  return !replaced_.empty() && save_signalled.exchange(false);
}

int ending_signal() { return is_watching ? termination_signal.load() : 0; }

}  // namespace tactus::detail

bool tactus::is_asked_to_end() { return detail::ending_signal() != 0; }
