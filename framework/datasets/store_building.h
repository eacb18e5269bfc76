#pragma once

#include <memory>

#include "tactus/tasks/sample_builder.h"
#include "text/store/token_store.h"

namespace tactus::detail {

/// The samples of some files, from the cache. They are tokenized first, on all cores, unless that
/// has been done with the same files, options and tokenizer. The store's notes count its "rows",
/// "tokens", "unknown" and "lost_tokens" and the rows that were "too_long", "empty" or
/// "unanswerable", and list its "labels".
std::shared_ptr<const TokenStore> tokenized(const TextDatasetOptions& options,
                                            const Tokenizer& tokenizer,
                                            const SampleBuilder& builder);

}  // namespace tactus::detail
