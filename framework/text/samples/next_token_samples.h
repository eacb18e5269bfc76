#pragma once

#include "tactus/data/text_options.h"
#include "text/store/corpus.h"
#include "text/store/row_tally.h"
#include "text/store/token_store.h"

namespace tactus::detail {

/// The samples of Targets::NextToken: windows of documents, a sample for each row, or chats.
void write_next_token_samples(const RowSource& rows, const TextDatasetOptions& options,
                              const Tokenizer& tokenizer, RowTally& tally, TokenStoreWriter& out);

}  // namespace tactus::detail
