#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "report/run_search.h"

namespace tactus::detail {

/// One HTML page, which needs nothing else, that compares runs.
class ReportPage {
 public:
  /// A live page that is open keeps looking at its file for newer numbers, until that is final.
  enum class Kind : std::uint8_t { Live, Final };

  /// Anything at that path but an HTML page is an InputError.
  explicit ReportPage(std::filesystem::path file);

  /// It only reads the runs, so they may be in use. If it throws, the page is as it was.
  void read(const std::vector<FoundRun>& runs);
  /// Replaces the file atomically, with what was last read.
  void write(Kind kind) const;

 private:
  std::filesystem::path file_;
  std::string data_;
};

/// A text that changes whenever a page of these runs would. It reads none of their files.
std::string stamp_of(const std::vector<FoundRun>& runs);

}  // namespace tactus::detail
