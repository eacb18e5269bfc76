#include "tactus/core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/printable.h"
#include "tactus/core/files.h"

namespace tactus {
namespace {

spdlog::level::level_enum to_spdlog(log::Level level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  return kLevels.at(static_cast<std::size_t>(level));
}

// Holds messages until it is given a file.
class DeferredFileSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void open(const std::filesystem::path& path) {
    const std::scoped_lock lock(mutex_);
    file_.emplace(path, detail::File::Mode::Append);
    flush_();
  }

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    formatter_->format(message, waiting_);
    flush_();
  }

  void flush_() override {
    if (!file_) return;
    const spdlog::memory_buf_t text = std::move(waiting_);
    waiting_.clear();
    file_->write({text.data(), text.size()});
  }

  spdlog::memory_buf_t waiting_;
  std::optional<detail::File> file_;
};

struct Outputs {
  Outputs() { console.set_pattern("%^%v%$"); }

  void draw_status_line() const {
    std::fprintf(stderr, "\r%s\033[K", status_line.c_str());  // NOLINT(modernize-use-std-print)
  }

  static std::shared_ptr<spdlog::sinks::sink> console_sink() {
    auto sink = std::make_shared<spdlog::sinks::stderr_color_sink_st>();
    sink->set_color(spdlog::level::info, "");
    return sink;
  }

  std::mutex mutex;
  spdlog::logger console{"console", console_sink()};
  std::shared_ptr<DeferredFileSink> file_sink;
  std::optional<spdlog::logger> file;
  std::string status_line;
  std::optional<int> rank;
};

Outputs& outputs() {
  static Outputs instance;
  return instance;
}

}  // namespace

void log::set_level(Level level) { outputs().console.set_level(to_spdlog(level)); }

log::Level log::level() {
  for (const Level each : {Level::Debug, Level::Info, Level::Warning}) {
    if (outputs().console.should_log(to_spdlog(each))) return each;
  }
  return Level::Error;
}

void log::write(Level level, std::string_view message) {
  std::string text = detail::printable(message);
  if (level == Level::Warning) std::ranges::replace(text, '\n', ' ');
  detail::log_to_file(level, text);

  Outputs& out = outputs();
  const std::scoped_lock lock(out.mutex);
  if (level < Level::Warning && out.rank > 0) return;
  if (out.rank && level >= (out.rank > 0 ? Level::Warning : Level::Error)) {
    text.insert(0, std::format("rank {}: ", out.rank.value_or(0)));
  }
  if (level >= Level::Warning) text.insert(0, level == Level::Warning ? "warning: " : "error: ");
  if (!out.status_line.empty()) std::fputs("\r\033[K", stderr);
  out.console.log(to_spdlog(level), text);
  if (!out.status_line.empty()) out.draw_status_line();
}

namespace detail {

LogFile::LogFile() {
  Outputs& out = outputs();
  const std::scoped_lock lock(out.mutex);
  out.file_sink = std::make_shared<DeferredFileSink>();
  out.file.emplace("file", out.file_sink);
  out.file->set_pattern("%Y-%m-%d %H:%M:%S %-7l %v");
  out.file->set_level(spdlog::level::debug);
}

LogFile::~LogFile() {
  Outputs& out = outputs();
  const std::scoped_lock lock(out.mutex);
  out.file.reset();
  out.file_sink.reset();
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): needs a live LogFile
void LogFile::open(const std::filesystem::path& path) { outputs().file_sink->open(path); }

void log_to_file(log::Level level, std::string_view message) {
  Outputs& out = outputs();
  const std::scoped_lock lock(out.mutex);
  if (out.file && (level >= log::Level::Info || out.console.should_log(to_spdlog(level)))) {
    out.file->log(to_spdlog(level), printable(message));
  }
}

void set_log_rank(int rank) {
  const std::scoped_lock lock(outputs().mutex);
  outputs().rank = rank;
}

int status_line_width() {
  const char* const terminal = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (terminal != nullptr && std::string_view(terminal) == "dumb") ||
      !outputs().console.should_log(spdlog::level::info)) {
    return 0;
  }
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void set_status_line(std::string_view line) {
  Outputs& out = outputs();
  const std::scoped_lock lock(out.mutex);
  if (line.empty() && out.status_line.empty()) return;
  out.status_line = printable(line);
  out.draw_status_line();
}

}  // namespace detail
}  // namespace tactus
