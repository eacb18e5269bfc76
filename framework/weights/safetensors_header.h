#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tactus/core/files.h"
#include "weights/tensor_layout.h"

namespace tactus::detail {

struct SafetensorsEntry {
  std::string name;
  TensorLayout layout;
  std::pair<std::int64_t, std::int64_t> offsets;
};

/// Reads up to the first tensor's data. The entries are in the order of their data, which is known
/// to fill the rest of the file.
std::vector<SafetensorsEntry> read_safetensors_header(File& file);

}  // namespace tactus::detail
