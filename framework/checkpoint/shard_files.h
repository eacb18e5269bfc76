#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tactus/core/maps.h"
#include "weights/shards.h"

// Format 2, in which the tensors of a checkpoint's files may lie in shards in each process's file.
namespace tactus::detail {

std::string shard_file_name(int rank);
/// What that file calls a shard of a tensor of `file`, such as model.safetensors.
std::string shard_key(std::string_view file, std::string_view tensor, const Shard& shard);

/// The tensors of one of a checkpoint's files, whole and lazy, whether they are in it or in shards.
TensorMap read_stored_tensors(const std::filesystem::path& checkpoint, std::string_view file);

}  // namespace tactus::detail
