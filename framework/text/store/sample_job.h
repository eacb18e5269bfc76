#pragma once

#include "text/store/corpus.h"
#include "text/store/row_tally.h"
#include "text/store/token_store.h"

namespace tactus::detail {

/// One source of a dataset, on its way into a token store.
struct SampleJob {
  const TextDatasetOptions& options;
  const Tokenizer& tokenizer;
  const SampleTraits& traits;
  const std::vector<std::filesystem::path>& files;
  /// What `rows` reads, which may be changed before it is called.
  RowSpec& spec;
  RowSource rows;
  RowTally& tally;
  TokenStoreWriter& out;

  TooLong too_long() const { return options.too_long_for(traits); }
  bool is_running_text() const { return options.is_running_text(traits); }
};

}  // namespace tactus::detail
