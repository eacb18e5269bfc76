#pragma once

#include "data/corpus.h"
#include "data/row_tally.h"
#include "data/token_store.h"

namespace tactus::detail {

/// The samples of Targets::Span. A question whose answer is not in its context can be scored, but
/// not learnt; too many of them are an InputError.
void write_question_samples(const RowSource& rows, const TextDatasetOptions& options,
                            const Tokenizer& tokenizer, RowTally& tally, TokenStoreWriter& out);

}  // namespace tactus::detail
