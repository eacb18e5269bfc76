#include "cli/input/keyboard.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <iostream>

#include "core/ignored_signals.h"
#include "core/strings.h"

namespace tactus::detail {
namespace {

std::atomic<bool> was_interrupt_pressed = false;

// Returns false at the end of the input, and after Ctrl-C.
bool read_line(const char* prompt, std::string& line) {
  if (is_typed()) std::cerr << prompt << std::flush;
  if (!std::getline(std::cin, line)) return false;
  if (line.ends_with('\r')) line.pop_back();
  return true;
}

}  // namespace

InterruptWatch::InterruptWatch(bool interrupts_reads) {
  was_interrupt_pressed = false;
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { was_interrupt_pressed = true; };
  action.sa_flags = interrupts_reads ? 0 : SA_RESTART;
  sigaction(SIGINT, was_ignored_at_start(SIGINT) ? nullptr : &action, &replaced_);
}

InterruptWatch::~InterruptWatch() { sigaction(SIGINT, &replaced_, nullptr); }

bool InterruptWatch::take() { return was_interrupt_pressed.exchange(false); }

bool is_typed() { return isatty(STDIN_FILENO) != 0; }

std::optional<std::string> read_message() {
  std::optional<InterruptWatch> watch;
  if (is_typed()) watch.emplace(/*interrupts_reads=*/true);
  std::string message;
  for (std::string line;;) {
    if (read_line(message.empty() ? "> " : ". ", line)) {
      message += line;
      if (line.ends_with('\\')) {
        message.back() = '\n';
        continue;
      }
      if (!trim(message).empty()) return message;
    } else {
      if (is_typed()) std::cerr << '\n';
      if (std::feof(stdin) != 0 || !watch || !InterruptWatch::take()) break;
      std::cin.clear();
      std::clearerr(stdin);
    }
    message.clear();
  }
  return trim(message).empty() ? std::nullopt : std::optional(message);
}

}  // namespace tactus::detail
