#pragma once

#include "interop/import/source.h"

// The Source of each format.
namespace tactus::detail {

std::unique_ptr<Source> open_safetensors(const std::filesystem::path& file);
/// model.safetensors.index.json or pytorch_model.bin.index.json.
/// A checkpoint of Tactus with a whole model, in any format.
std::unique_ptr<Source> open_checkpoint(const std::filesystem::path& folder);
std::unique_ptr<Source> open_shards(const std::filesystem::path& index);
std::unique_ptr<Source> open_torch(const std::filesystem::path& file);
std::unique_ptr<Source> open_tensorflow(const std::filesystem::path& index);
/// A folder with a LoRA adapter. Its weights are the base's with the adapter merged in, in fp32.
std::unique_ptr<Source> open_adapter(const std::filesystem::path& folder,
                                     const WholeWeights& whole);
/// The folder of one tag.
std::unique_ptr<Source> open_deepspeed(const std::filesystem::path& folder,
                                       const WholeWeights& whole);

}  // namespace tactus::detail
