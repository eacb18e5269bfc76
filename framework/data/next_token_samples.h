#pragma once

#include "data/corpus.h"
#include "data/row_tally.h"
#include "data/token_store.h"
#include "tactus/data/text_options.h"

namespace tactus::detail {

/// The samples of Targets::NextToken: windows of documents, a sample for each row, or chats.
void write_next_token_samples(const RowSource& rows, const TextDatasetOptions& options,
                              const Tokenizer& tokenizer, RowTally& tally, TokenStoreWriter& out);

}  // namespace tactus::detail
