#pragma once

#include "text/store/corpus.h"
#include "text/store/row_tally.h"
#include "text/store/token_store.h"

// Rows of token ids that say which of them are to be learnt, as transformers and TRL prepare them.
namespace tactus::detail {

/// The fields that say so beside the first row's ids, such as `labels`, and then any that marks
/// its padding. Empty for text, and for ids that are all to be learnt.
std::vector<Column> mask_fields(const std::filesystem::path& file, const RowSpec& spec);

/// Each row is a sample as it stands, for Targets::NextToken. Its `kept` has those fields.
void write_masked_samples(const RowSource& rows, const std::vector<Column>& fields,
                          const TextDatasetOptions& options, const Tokenizer& tokenizer,
                          RowTally& tally, TokenStoreWriter& out);

}  // namespace tactus::detail
