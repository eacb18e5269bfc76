#pragma once

#include <functional>

#include "tactus/data/text_options.h"

// The training text, as a tokenizer learns from it.
namespace tactus::detail {

/// Text that changes when the options would read other rows from the same files.
std::string reading_key(const TextDatasetOptions& source, Targets targets);

/// What `learn` makes of the texts, in stretches of at most 4,000 bytes; of more than 32 MiB, it
/// gets an even sample. The result is kept in the cache under `settings`, until the corpus changes.
std::string learnt_from(const std::vector<TextDatasetOptions>& corpus, Targets targets,
                        const std::string& settings,
                        const std::function<std::string(const std::vector<std::string>&)>& learn);

}  // namespace tactus::detail
