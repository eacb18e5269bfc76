#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "tactus/checkpoint/manifest.h"

// Which checkpoints come from which. A run's id cannot tell, since copies of its folder share it.
namespace tactus::detail {

inline bool has_ancestry(const Manifest& manifest) { return !manifest.ancestry.segments.empty(); }

/// Whether the history of `later` includes that of `earlier`, which may be the same checkpoint.
bool descends_from(const Manifest& later, const Manifest& earlier);

/// Whether rotation may delete a checkpoint in favour of `others`: one of them descends from it,
/// and it is not the last or the best of a finished run that another folder has extended.
bool is_superseded(const Manifest& old, const std::vector<Manifest>& others);

/// Makes the ancestry of the checkpoints that a process is about to save.
class SegmentStart {
 public:
  /// The folder must have been locked.
  explicit SegmentStart(const std::filesystem::path& run_dir);

  void continue_from(const Manifest& parent, bool has_finished);
  /// Takes another of the folder's checkpoints into the history. False if it is of another branch.
  bool adopt(const Manifest& other);
  /// Its last segment is new, and has no batches yet.
  Ancestry ancestry() const;

 private:
  std::optional<Manifest> parent_;
  Ancestry inherited_;
};

}  // namespace tactus::detail
