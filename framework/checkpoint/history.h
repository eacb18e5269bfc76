#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "tactus/core/timestamp.h"

// A run's history.jsonl: its saves, resumes and rollbacks, which outlive their checkpoints.
namespace tactus::detail {

inline constexpr const char* kHistoryFile = "history.jsonl";

struct HistoryEntry {
  /// "start", "save", "resume" or "rollback".
  std::string kind;
  std::int64_t batch = 0;
  std::int64_t token = 0;
  double seconds = 0;
};

/// Only a report needs the file, so a failure is a warning. It can be called from any thread.
void add_to_history(const std::filesystem::path& run_dir, const std::string& kind,
                    const Timestamp& at);

/// Without what going back has undone, and without lines that a kill cut short.
std::vector<HistoryEntry> read_history(const std::filesystem::path& run_dir);

}  // namespace tactus::detail
