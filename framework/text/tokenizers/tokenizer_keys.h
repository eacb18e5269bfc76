#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tactus/core/model_description.h"

namespace tactus::detail {

/// Throws an InputError for a key of a tokenizer's files that Tactus neither uses nor knows to
/// change nothing. `pipeline` is its tokenizer.json, which is empty if there is none.
void check_tokenizer_keys(const ModelDescription& model, const nlohmann::json& pipeline);

}  // namespace tactus::detail
