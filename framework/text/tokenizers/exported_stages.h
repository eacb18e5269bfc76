#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "tactus/tokenizers/tokenizer.h"

// Changes to a saved tokenizer, without which transformers would give a model other ids than Tactus
// does. Each adds to `files` those of the tokenizer's own that it needs.
namespace tactus::detail {

/// The `normalizer` and `pre_tokenizer` that AutoTokenizer gives every model of the type "qwen2",
/// whatever its tokenizer.json has.
nlohmann::json qwen2_stages();

/// Keeps AutoTokenizer from putting those in the place of others.
void keep_own_stages(const Tokenizer& tokenizer, const std::string& model_type, FileMap& files);

/// For a model that writes. What the tokenizer puts after a text becomes its `eos_token`, so that a
/// prompt is not ended before it is continued.
void leave_texts_open(const Tokenizer& tokenizer, FileMap& files);

}  // namespace tactus::detail
