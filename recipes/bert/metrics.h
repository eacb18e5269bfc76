#pragma once

#include <utility>

#include "tactus/data/dataset.h"
#include "tactus/train/model.h"

namespace tactus::bert {

/// The loss for each token id of a model that knows only how often it occurs in the data: the
/// baseline that BERT must beat. Counts start at 1, and come from at most 100,000 samples.
at::Tensor word_frequency_losses(const Dataset& data, const Tokenizer& tokenizer);

}  // namespace tactus::bert
