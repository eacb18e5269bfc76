#pragma once

#include <functional>

#include "tactus/data/text_options.h"
#include "text/readers/rows.h"

// The training text, as a tokenizer learns from it.
namespace tactus::detail {

/// Gives every row to the visitor.
using RowSource = std::function<void(const RowVisitor&)>;

/// Visits the rows of the source's `files` as `samples` needs them: running text whose next
/// token is predicted, by read_documents().
void read_source(const TextDatasetOptions& source, const SampleTraits& samples,
                 const std::vector<std::filesystem::path>& files, const RowSpec& spec,
                 const RowVisitor& visit,
                 const std::function<void(std::int64_t)>& on_progress = {});

/// Text that changes when the options would read other rows from the same files.
std::string reading_key(const TextDatasetOptions& source, const SampleTraits& samples);

/// What `learn` makes of the texts, in stretches of at most 4,000 bytes; of more than 32 MiB, it
/// gets an even sample. The result is kept in the cache under `settings`, until the corpus changes.
std::string learnt_from(const std::vector<TextDatasetOptions>& corpus, const SampleTraits& samples,
                        const std::string& settings,
                        const std::function<std::string(const std::vector<std::string>&)>& learn);

}  // namespace tactus::detail
