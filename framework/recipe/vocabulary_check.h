#pragma once

#include "recipe/recipe.h"
#include "tactus/core/model_description.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus::detail {

/// Throws an InputError if the recipe takes the word embeddings of `pretrained`, and the tokenizer
/// would give their rows to other tokens.
void check_vocabulary(const Recipe& recipe, const ModelDescription& pretrained,
                      const Tokenizer& tokenizer);

}  // namespace tactus::detail
