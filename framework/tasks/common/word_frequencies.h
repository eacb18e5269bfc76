#pragma once

#include "tactus/data/dataset.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus::tasks {

/// How often each token occurs in up to 100,000 samples from all over the data.
std::vector<double> token_counts(const Dataset& data, const Tokenizer& tokenizer);

/// The loss for each token id of a model that knows only how often it occurs in the data: the
/// baseline that a language model must beat. Counts start at 1, and come from at most 100,000
/// samples.
at::Tensor word_frequency_losses(const Dataset& data, const Tokenizer& tokenizer);

}  // namespace tactus::tasks
