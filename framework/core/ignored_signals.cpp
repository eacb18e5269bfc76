#include "core/ignored_signals.h"

#include <csignal>
#include <initializer_list>

namespace tactus::detail {
namespace {

sigset_t ignored_at_start;

[[gnu::constructor]] void note_ignored_signals() {
  sigemptyset(&ignored_at_start);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) sigaddset(&ignored_at_start, signal);
  }
}

}  // namespace

bool was_ignored_at_start(int signal) { return sigismember(&ignored_at_start, signal) == 1; }

}  // namespace tactus::detail
