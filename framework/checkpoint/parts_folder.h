#pragma once

#include <chrono>
#include <filesystem>
#include <stop_token>

#include "checkpoint/snapshot.h"

// How the other processes hand their parts of a checkpoint to rank 0. It goes through a folder that
// all see, since the threads that write must not use the processes' group while training does.
namespace tactus::detail {

/// Writes and syncs a process's files, and then a receipt for them or for its failure.
void write_part(const Snapshot& part, int rank, const std::filesystem::path& parts);

struct ExpectedParts {
  std::filesystem::path folder;
  /// Rank 0, which leaves none there, included.
  int processes = 1;
  std::chrono::nanoseconds timeout{};
  /// Set once the run has ended, when a process that is late has probably died.
  std::stop_token run_has_ended;
};

/// Waits for every receipt, and moves the files into `target`. An Error names any rank that has
/// failed or is late.
FileRecords collect_parts(const ExpectedParts& parts, const std::filesystem::path& target);

}  // namespace tactus::detail
