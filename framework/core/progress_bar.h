#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace tactus::detail {

/// Shows a bar before `text` at the bottom of the terminal, if there is one.
void show_bar(double fraction, std::string text);

/// Reports on a job that goes through bytes: as a bar in a terminal, and otherwise in a line now
/// and then.
class ProgressBar {
 public:
  /// With a `unit`, such as "pairs", it counts those in place of bytes.
  ProgressBar(std::string label, std::int64_t total_bytes, std::string unit = {})
      : label_(std::move(label)), unit_(std::move(unit)), total_(total_bytes) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(std::int64_t done_bytes);

 private:
  std::string label_;
  std::string unit_;
  std::int64_t total_;
  std::chrono::steady_clock::time_point shown_at_ = std::chrono::steady_clock::now();
};

}  // namespace tactus::detail
