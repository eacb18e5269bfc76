#pragma once

#include <compare>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tactus/checkpoint/manifest.h"

namespace tactus::detail {

inline constexpr const char* kRunIdFile = "run.json";

/// One save of a checkpoint. The same name may be saved again, as another version.
struct CheckpointVersion {
  /// Such as "checkpoints/checkpoint-8".
  std::string name;
  /// The manifest as it is stored, which tells versions apart.
  std::string text;
  Manifest manifest;

  std::string saver() const { return name.substr(0, name.find('/')); }
};

/// How far a set of checkpoints takes a run.
struct RunReach {
  void include(const Manifest& manifest);
  auto operator<=>(const RunReach&) const = default;

  std::int64_t resumable = -1;
  std::int64_t any = -1;
};

/// What a run folder holds at one moment. The run may be saving meanwhile.
struct LocalRun {
  explicit LocalRun(std::filesystem::path folder);

  /// The keys of the files that the run wrote outside its checkpoints.
  std::vector<std::string> loose_files() const;
  RunReach reach() const;
  /// Whether one of `checkpoints` descends from it.
  bool continues(const Manifest& earlier) const;
  /// Whether the run has gone back on it.
  bool has_abandoned(const CheckpointVersion& version) const;

  std::filesystem::path dir;
  /// Empty if training has not begun here.
  std::string id;
  /// Those whose manifests can be read, oldest first.
  std::vector<CheckpointVersion> checkpoints;
  /// The manifests of the checkpoints that have been set aside, by their texts.
  std::map<std::string, Manifest> set_aside;
};

/// Whether a file outside the checkpoints can be mirrored. Scratch and what is set aside are not.
bool is_loose_file(const std::string& key);

/// What is named "checkpoint-*" in the savers' folders.
std::vector<std::filesystem::path> checkpoint_entries(const std::filesystem::path& run_dir);

}  // namespace tactus::detail
