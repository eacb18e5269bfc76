#pragma once

#include "text/store/corpus.h"
#include "text/store/row_tally.h"
#include "text/store/token_store.h"

namespace tactus::detail {

/// The samples of Targets::Span. A question whose answer is not in its context can be scored, but
/// not learnt; too many of them are an InputError.
void write_question_samples(const RowSource& rows, const TextDatasetOptions& options,
                            const Tokenizer& tokenizer, RowTally& tally, TokenStoreWriter& out);

}  // namespace tactus::detail
