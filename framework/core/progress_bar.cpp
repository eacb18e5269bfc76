#include "core/progress_bar.h"

#include <algorithm>
#include <format>

#include "tactus/core/log.h"

namespace tactus::detail {

void show_bar(double fraction, std::string text) {
  constexpr int kWidestBar = 30;
  const int columns = status_line_width();
  if (columns == 0) return;

  // A line that wraps could not be drawn over.
  text.resize(std::min<std::size_t>(text.size(), columns - 1));
  const int width = std::min(kWidestBar, columns - static_cast<int>(text.size()) - 2);
  std::string bar;
  for (int cell = 0; cell < width; ++cell) bar += cell + 1 <= fraction * width ? "█" : "░";
  set_status_line(bar.empty() ? text : bar + " " + text);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a wrong format string would throw
ProgressBar::~ProgressBar() { set_status_line({}); }

void ProgressBar::update(std::int64_t done_bytes) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_at_ < 100ms) return;
  const bool in_terminal = status_line_width() > 0;
  if (!in_terminal && now - shown_at_ < 10s) return;
  shown_at_ = now;

  const auto total = static_cast<double>(std::max({total_, done_bytes, std::int64_t{1}}));
  const double fraction = static_cast<double>(done_bytes) / total;
  const std::string whole =
      unit_.empty() ? std::format("{:.1f} MB", total / 1e6) : std::format("{} {}", total_, unit_);
  const std::string text = std::format("{:3.0f}% of {}  {}", 100 * fraction, whole, label_);
  if (in_terminal) {
    show_bar(fraction, text);
  } else {
    log::write(log::Level::Info, text);
  }
}

}  // namespace tactus::detail
