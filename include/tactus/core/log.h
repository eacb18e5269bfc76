#pragma once

#include <cstdint>
#include <filesystem>
#include <format>
#include <string_view>
#include <utility>

/// Messages for people. They go to standard error and, during a run, to its train.log.
namespace tactus::log {

/// How severe a message is.
enum class Level : std::uint8_t { Debug, Info, Warning, Error };

/// Hides messages below `level` on the console. The file always gets Info and above.
void set_level(Level level);
/// What was last set.
Level level();
/// A warning is put on one line, so that it can be found with grep.
void write(Level level, std::string_view message);

template <class... Args>
void debug(std::format_string<Args...> format, Args&&... args) {
  write(Level::Debug, std::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void info(std::format_string<Args...> format, Args&&... args) {
  write(Level::Info, std::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(std::format_string<Args...> format, Args&&... args) {
  write(Level::Warning, std::format(format, std::forward<Args>(args)...));
}

}  // namespace tactus::log

namespace tactus::detail {

/// Copies the log into a file for as long as it lives. Messages wait in memory until open(), so
/// that a run that is refused leaves no trace in its folder.
class LogFile {
 public:
  LogFile();
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile();

  void open(const std::filesystem::path& path);
};

/// Writes to the LogFile alone, for what the console shows in another way.
void log_to_file(log::Level level, std::string_view message);

/// For one of several processes: its warnings name it, and only rank 0 shows anything less.
void set_log_rank(int rank);

/// The width of the terminal that standard error is, or 0 if it is none or shows no Info.
int status_line_width();
/// Keeps a line at the bottom of the terminal, below the messages. An empty one removes it.
void set_status_line(std::string_view line);

}  // namespace tactus::detail
