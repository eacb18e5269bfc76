#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "interop/adapters/adapter_config.h"
#include "tactus/core/maps.h"

// The tensors of a LoRA adapter, as PEFT stores them.
namespace tactus::detail {

/// What PEFT puts before the model's own names.
inline constexpr std::string_view kPeftPrefix = "base_model.model.";

/// Pairs of factors, tokens' rows, and the weights that were saved whole, without PEFT's prefix.
/// Anything else is an InputError.
TensorMap read_adapter_weights(const std::filesystem::path& folder, const AdapterConfig& config);

/// Whether one of those is neither a factor nor some tokens' rows.
bool is_whole_weight(const std::string& name);

/// Whether they change the word embeddings or the output layer without the other, so that a base
/// which ties the two no longer does.
bool unties_embeddings(const AdapterConfig& config, const TensorMap& weights);

}  // namespace tactus::detail
