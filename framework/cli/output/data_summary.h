#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tactus/data/data_use.h"
#include "tactus/tokenizers/tokenizer.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// What was read, as pairs of a title and a line of text: the sources of a mix, the samples'
/// lengths, what is cut and what is learnt, the classes with their counts, the positive class, and
/// the first sample as the model sees it. The tokenizer may be null.
std::vector<std::pair<std::string, std::string>> summary_of(
    const Dataset& training, const std::vector<Evaluator>& evaluators, const Tokenizer* tokenizer,
    const SampleTraits& samples);

}  // namespace tactus::detail
