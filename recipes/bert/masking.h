#pragma once

#include "tactus/data/batch.h"
#include "tactus/data/tokenizer.h"

namespace tactus::bert {

/// The label of a token that is not to be predicted.
inline constexpr std::int64_t kNoLabel = -100;

/// Chooses each ordinary token with this probability and puts it in the batch's "labels". In
/// "input_ids", 80% of the chosen become [MASK], 10% another ordinary token, and 10% stay.
void mask_tokens(Batch& batch, const Tokenizer& tokenizer, double probability);

}  // namespace tactus::bert
