#pragma once

#include "text/store/corpus.h"
#include "text/store/row_tally.h"
#include "text/store/token_store.h"

namespace tactus::detail {

/// Writes samples that have the tokenizer's frame around their text, with their labels.
void write_framed_samples(const RowSource& rows, const TextDatasetOptions& options,
                          const Tokenizer& tokenizer, Targets targets, RowTally& tally,
                          TokenStoreWriter& out);

}  // namespace tactus::detail
