#pragma once

#include <future>
#include <stop_token>
#include <vector>

#include "checkpoint/run_folder.h"
#include "checkpoint/snapshot.h"
#include "tactus/train/saver.h"
#include "train/engine/run_context.h"

namespace tactus::detail {

/// The saves in which each process writes its own part, in the background.
class ShardedSaves {
 public:
  explicit ShardedSaves(const RunContext& run) : run_(run) {}
  ShardedSaves(const ShardedSaves&) = delete;
  ShardedSaves& operator=(const ShardedSaves&) = delete;
  /// Finishes this process's writes.
  ~ShardedSaves() { run_has_ended_.request_stop(); }

  /// Every process must call it, once rank 0 has opened its savers. They write parts only if all
  /// see the savers' folders. If some do not, a sharded model cannot be saved, which is an
  /// InputError.
  void find_out_whether_possible(const RunFolder& folder, const std::vector<Saver*>& savers);
  bool are_possible() const { return are_possible_; }

  /// In rank 0: makes a new folder for the parts of a saver's next checkpoint, and returns its path
  /// from `run.dir`.
  std::filesystem::path make_place(const RunFolder& folder, const std::string& saver_folder) const;
  /// In rank 0: has the snapshot's commit wait for the parts in that place.
  void expect_parts(Snapshot& snapshot, const std::filesystem::path& place) const;

  /// In the others.
  void write(Snapshot part, const std::filesystem::path& place);
  /// Throws if a write that has ended has failed.
  void check_writes();

 private:
  const RunContext& run_;
  bool are_possible_ = false;
  std::stop_source run_has_ended_;
  std::vector<std::future<void>> writes_;
};

}  // namespace tactus::detail
