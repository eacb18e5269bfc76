#pragma once

#include "text/store/token_store.h"

namespace tactus::detail {

/// Makes the samples for next-sentence prediction. `sentences` has one sample for each sentence,
/// without special tokens, of at most half a sample's length, and with its document's number as its
/// label. The same sentences always give the same pairs. Returns how many of them are true.
std::int64_t write_sentence_pairs(const TokenStore& sentences, std::int64_t max_length,
                                  const Frame& frame, TokenStoreWriter& out);

}  // namespace tactus::detail
