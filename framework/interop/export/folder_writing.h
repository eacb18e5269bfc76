#pragma once

#include <c10/core/ScalarType.h>

#include <filesystem>
#include <optional>

#include "tactus/core/maps.h"

namespace tactus::detail {

/// What `convert` writes.
struct ModelFolder {
  TensorMap weights;
  FileMap files;
};

/// Throws an InputError if something other than an empty folder is there.
void check_vacant(const std::filesystem::path& folder);

/// Writes aside and renames, so the folder is whole or absent. `float_type` casts the weights.
void write_model_folder(const std::filesystem::path& folder, const ModelFolder& model,
                        std::optional<c10::ScalarType> float_type);

}  // namespace tactus::detail
