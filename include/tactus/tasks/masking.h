#pragma once

#include "tactus/data/batch.h"
#include "tactus/data/sample.h"
#include "tactus/tokenizers/tokenizer.h"

namespace tactus::tasks {

/// How the tokens to mask are chosen.
struct Masking {
  double probability;
  /// A word's first token decides whether all of its tokens are chosen.
  bool whole_words = false;
};

/// Chooses each ordinary token with the probability and puts it in the batch's "labels". In
/// "input_ids", 80% of the chosen become the mask, 10% another ordinary token, and 10% stay.
void mask_tokens(Batch& batch, const Tokenizer& tokenizer, Masking masking);

}  // namespace tactus::tasks
