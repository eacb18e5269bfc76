#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <string>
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
  /// Which of `tensor_files` has the weights.
  std::string weights_file = kWeightsFile;
  /// The weights that must be finite. Buffers need not be: a mask may hold -inf.
  std::vector<std::string> parameter_names;
};

/// Writes the files and their manifest into an empty folder, and syncs them all. It refuses a
/// snapshot whose weights or optimizer state are not finite.
void write_snapshot(const Snapshot& snapshot, Manifest manifest,
                    const std::filesystem::path& folder);

}  // namespace tactus::detail
