#pragma once

#include <filesystem>

#include "tactus/train/model.h"

namespace tactus::bert {

/// Loads the model.safetensors of a Hugging Face folder, and logs the weights that are new or
/// unused. A weight of the encoder that is missing, or any of another shape, is an InputError.
void load_pretrained(const Model& model, const std::filesystem::path& folder);

}  // namespace tactus::bert
