#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tactus/core/model_description.h"

namespace tactus::detail {

/// The tokens that a tokenizer.json or a vocab.txt has, by id and with the added ones. Empty if
/// there is neither file.
std::vector<std::string> tokens_of(const ModelDescription& model);

/// What shows that a model's rows are not for the tokens of this vocabulary, if anything does. It
/// may have more tokens than the model's own, and may rename those that are only reserved.
std::optional<std::string> vocabulary_difference(const ModelDescription& vocabulary,
                                                 const ModelDescription& model);

}  // namespace tactus::detail
