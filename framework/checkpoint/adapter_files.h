#pragma once

#include <cstdint>

// What a checkpoint that holds an adapter has in place of model.safetensors and config.json.
namespace tactus::detail {

/// It has a number of its own, or earlier versions would take the adapter for a whole model.
inline constexpr std::int64_t kAdapterCheckpointFormat = 3;

inline constexpr const char* kAdapterWeightsFile = "adapter_model.safetensors";
inline constexpr const char* kAdapterConfigFile = "adapter_config.json";
/// The checksum of the base. PEFT warns of any key in its own config that it does not know.
inline constexpr const char* kBaseChecksumFile = "base_checksum.json";
/// The merged model's config.json. Under that name, transformers would look for the base beside it.
inline constexpr const char* kMergedConfigFile = "merged_config.json";

}  // namespace tactus::detail
