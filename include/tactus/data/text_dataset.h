#pragma once

#include <memory>

#include "tactus/core/maps.h"
#include "tactus/data/dataset.h"
#include "tactus/data/text_options.h"

namespace tactus {

namespace detail {
class TokenStore;
}

/// Text, JSON Lines, tar shards, tables or FASTA. The files are tokenized once, into a cache that
/// is mapped and not read. Batches have "input_ids", and the tensor of `targets`.
class TextDataset : public Dataset {
 public:
  using Options = TextDatasetOptions;
  TextDataset(const Options& options, const Tokenizer& tokenizer, Targets targets = Targets::None,
              const LabelNames& labels = {});

  std::int64_t size() const override;
  Batch load(std::span<const std::int64_t> indices) const override;
  std::int64_t tokens_in(std::int64_t index) const override;
  std::string fingerprint() const override;
  std::vector<std::string> class_names() const override { return class_names_; }
  bool keeps_last_token() const override { return targets_ != Targets::NextToken; }
  std::vector<SourceSummary> source_summaries() const override { return {summary_}; }

  /// Whether some row has become several samples. Those follow each other.
  bool has_split_rows() const;
  bool begins_row(std::int64_t index) const;

 private:
  /// The class for one of the store's numbers.
  std::int64_t class_for(std::int64_t label) const;
  /// [samples, classes], for samples that have several labels.
  at::Tensor label_rows(std::span<const SampleView> samples) const;
  /// Turns the store's labels into the model's.
  void finish_labels(std::span<const SampleView> samples, Batch& batch) const;

  std::shared_ptr<const detail::TokenStore> store_;
  SourceSummary summary_;
  Targets targets_;
  std::int64_t vocab_size_;
  std::vector<std::string> class_names_;
  /// By the store's numbers for its labels.
  std::vector<std::int64_t> classes_;
};

}  // namespace tactus
