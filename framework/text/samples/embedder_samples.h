#pragma once

#include "text/store/corpus.h"
#include "text/store/row_tally.h"
#include "text/store/token_store.h"

namespace tactus::detail {

/// Writes a sample for each query and match of a row: those two, and then all its negatives. Each
/// text is framed and cut by itself, and its tokens are tagged with its place in the sample.
void write_embedder_samples(const RowSource& rows, const TextDatasetOptions& options,
                            const Tokenizer& tokenizer, RowTally& tally, TokenStoreWriter& out);

}  // namespace tactus::detail
