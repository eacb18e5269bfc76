#pragma once

#include <csignal>
#include <optional>
#include <string>

namespace tactus::detail {

/// While it lives, Ctrl-C is only noted. It interrupts a read from the terminal.
class InterruptWatch {
 public:
  explicit InterruptWatch(bool interrupts_reads = false);
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

  /// Whether it was pressed since the last call, or since the latest watch began.
  static bool take();

 private:
  struct sigaction replaced_{};
};

/// Whether a person types standard input.
bool is_typed();

/// The next line of standard input that is not blank, with the following one if it ends in a
/// backslash. A terminal gets a prompt, and there Ctrl-C begins again. Empty at the input's end.
std::optional<std::string> read_message();

}  // namespace tactus::detail
