#pragma once

#include <filesystem>

#include "interop/adapters/adapter_config.h"
#include "interop/hub/model_files.h"
#include "tactus/core/model_description.h"

// A folder with a LoRA adapter, from PEFT or from Tactus.
namespace tactus::detail {

/// The config and the tokenizer of the merged model. What the folder lacks is the base's.
ModelDescription describe_adapter(const std::filesystem::path& folder);

/// Where the adapter's base is. Throws an InputError if that is an adapter too.
ModelSource base_of_adapter(const std::filesystem::path& folder, const AdapterConfig& config);
/// The model that `checkpoint` is to be loaded over, for a recipe with this `model.from`. If Tactus
/// pinned a base from it, or if it is empty, that is the pinned base.
ModelSource base_to_load(const std::filesystem::path& checkpoint, const ModelSource& from);

}  // namespace tactus::detail
