#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tactus/checkpoint/manifest.h"
#include "tactus/core/maps.h"

namespace tactus::detail {

/// Marks the parameters being trained in state.safetensors, if model.safetensors has their average.
inline constexpr const char* kTrainedPrefix = "trained/";

/// A checkpoint in memory. It shares nothing with the run, so it can be written while that goes on.
struct Snapshot {
  std::map<std::string, TensorMap> tensor_files;
  FileMap files;
  Ancestry ancestry;
  /// Those of its tensors that must be finite, each with its name. Buffers need not be: a mask may
  /// hold -inf.
  std::vector<std::pair<std::string, at::Tensor>> finite;
  /// If other processes write parts of it: waits for their files, and moves them into a folder.
  std::function<FileRecords(const std::filesystem::path& folder)> collect_parts;
};

/// Writes and syncs the files. It refuses a snapshot whose weights or optimizer state are not
/// finite.
FileRecords write_snapshot_files(const Snapshot& snapshot, const std::filesystem::path& folder);
/// The same into an empty folder, then the other processes' parts, and last the manifest.
void write_snapshot(const Snapshot& snapshot, Manifest manifest,
                    const std::filesystem::path& folder);

}  // namespace tactus::detail
