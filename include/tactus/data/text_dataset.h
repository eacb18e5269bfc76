#pragma once

#include <memory>

#include "tactus/core/maps.h"
#include "tactus/data/dataset.h"
#include "tactus/tasks/sample_builder.h"

namespace tactus {

namespace detail {
class TokenStore;
}

/// Text, JSON Lines, tar shards, tables or FASTA. The files are tokenized once, into a cache that
/// is mapped and not read. Batches have "input_ids", and the tensors of the sample builder.
class TextDataset : public Dataset {
 public:
  using Options = TextDatasetOptions;
  TextDataset(const Options& options, const Tokenizer& tokenizer,
              std::shared_ptr<const SampleBuilder> builder, const LabelNames& labels = {});
  TextDataset(const Options& options, const Tokenizer& tokenizer, Targets targets = Targets::None,
              const LabelNames& labels = {})
      : TextDataset(options, tokenizer, sample_builder(targets), labels) {}

  std::int64_t size() const override;
  Batch load(std::span<const std::int64_t> indices) const override;
  std::int64_t tokens_in(std::int64_t index) const override;
  std::string fingerprint() const override;
  std::vector<std::string> class_names() const override { return class_names_; }
  bool keeps_last_token() const override { return !builder_->traits().predicts_next_token; }
  std::vector<SourceSummary> source_summaries() const override { return {summary_}; }

  /// Whether some row has become several samples. Those follow each other.
  bool has_split_rows() const;
  bool begins_row(std::int64_t index) const;

 private:
  std::shared_ptr<const SampleBuilder> builder_;
  std::shared_ptr<const detail::TokenStore> store_;
  SourceSummary summary_;
  std::int64_t vocab_size_;
  std::vector<std::string> class_names_;
  /// By the store's numbers for its labels.
  std::vector<std::int64_t> classes_;
};

}  // namespace tactus
