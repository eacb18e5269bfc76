#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <string_view>

#include <c10/core/ScalarType.h>
#include <optional>

#include "tactus/core/maps.h"

namespace tactus {

/// Reads every tensor of a safetensors file. A file that is not valid is an InputError, found
/// before memory is set aside for it; the header may be 100 MB at most.
TensorMap read_safetensors(const std::filesystem::path& file);
void write_safetensors(const std::filesystem::path& file, const TensorMap& tensors);

namespace detail {

/// The same as lazy tensors, which keep the file open.
TensorMap read_safetensors_lazily(const std::filesystem::path& file);

/// Hands the file's bytes to `write` piece by piece. The same tensors give the same bytes.
/// `float_type` casts those of floating point.
void stream_safetensors(const TensorMap& tensors,
                        const std::function<void(std::string_view)>& write,
                        std::optional<c10::ScalarType> float_type = {});

}  // namespace detail
}  // namespace tactus
