#pragma once

#include <nlohmann/json.hpp>

#include "tactus/tokenizers/tokenizer.h"

namespace tactus::detail {

/// The key of tokenizer_config.json that has the tokenizer's type in a recipe.
inline constexpr const char* kTokenizerTypeKey = "tactus_tokenizer";

/// tokenizer.json and tokenizer_config.json. `pipeline` has the former's model, normalizer,
/// pre_tokenizer and decoder, and `tokens` lists the vocabulary.
FileMap hugging_face_files(std::string_view type, nlohmann::json pipeline,
                           const std::vector<std::string>& tokens, const SpecialTokens& special);

/// The model of tokenizer.json that looks each word up whole.
nlohmann::json word_level_model(const std::vector<std::string>& tokens, TokenId unknown);

}  // namespace tactus::detail
