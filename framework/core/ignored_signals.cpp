#include "core/ignored_signals.h"

#include <csignal>
#include <initializer_list>

namespace tactus::detail {
namespace {

sigset_t ignored_at_start;

void note_ignored_signals() {
  sigemptyset(&ignored_at_start);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) sigaddset(&ignored_at_start, signal);
  }
}

// Only this section runs before the constructors of shared libraries.
[[gnu::used, gnu::section(".preinit_array")]] void (*before_libraries)() = note_ignored_signals;

}  // namespace

bool was_ignored_at_start(int signal) { return sigismember(&ignored_at_start, signal) == 1; }

void ignore_as_at_start() {
  for (int signal = 1; signal < NSIG; ++signal) {
    if (was_ignored_at_start(signal)) std::signal(signal, SIG_IGN);
  }
}

}  // namespace tactus::detail
