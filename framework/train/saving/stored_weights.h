#pragma once

#include <filesystem>

#include "tactus/checkpoint/snapshot.h"
#include "tactus/train/model.h"

// A model's weights in a checkpoint, where either of the two may be whole or an adapter.
namespace tactus::detail {

/// Adds a copy of `weights` to a snapshot that has the model's files.
void add_weights(Snapshot& snapshot, const Model& model, const TensorMap& weights);

/// What a checkpoint of Tactus has for the model. A whole model takes an adapter merged.
TensorMap read_weights(const Model& model, const std::filesystem::path& checkpoint);

/// For a model with an adapter, the weights of another from Tactus or PEFT. They are scaled to have
/// the effect that they had. A whole model, or an adapter of another base, is an InputError.
TensorMap read_into_adapter(const Model& model, const std::filesystem::path& source);

}  // namespace tactus::detail
