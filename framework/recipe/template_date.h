#pragma once

#include <memory>

#include "recipe/recipe.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus::detail {

/// The same tokenizer, whose chat templates print the day on which a run began. Its checkpoints
/// record that, since it would otherwise resume on other data.
std::shared_ptr<const Tokenizer> with_date_of_run(std::shared_ptr<const Tokenizer> tokenizer,
                                                  const RunOptions& run);

}  // namespace tactus::detail
