#pragma once

#include <memory>

#include "tactus/data/dataset.h"
#include "tactus/tasks/sample_builder.h"

namespace tactus {

/// The options of MixedDataset.
struct MixedDatasetOptions {
  /// One of the datasets of a mix, and its share of the samples.
  struct Source : TextDatasetOptions {
    double weight = 1;

    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that one
    void declare(OptionSet& options);
  };

  std::vector<Source> sources;
  /// Its `max_length`, `too_long` and `cache` hold for every source.
  TextDatasetOptions cutting;
  /// It takes the place of `max_length` for running text.
  std::optional<std::int64_t> window_length;
  /// No key of a recipe: whether a table's rows may be running text.
  bool has_windows_in_tables = true;

  void declare(OptionSet& options);
  void fit_to(const DataUse& use);
  std::vector<TextDatasetOptions> corpus() const;
};

/// Samples of several datasets, in proportion to their weights. An epoch has every sample at least
/// once, so the sources that are small for their weights repeat.
class MixedDataset final : public Dataset {
 public:
  using Options = MixedDatasetOptions;
  /// A dataset that is already built, and its share of the samples.
  struct Part {
    std::shared_ptr<const Dataset> data;
    double weight;
  };

  /// Their batches must have the same tensors. Only two may be left out: "token_type_ids", which
  /// are then 0, and "labels" for each token, which are then its id.
  explicit MixedDataset(std::vector<Part> parts);
  MixedDataset(const Options& options, const Tokenizer& tokenizer,
               const std::shared_ptr<const SampleBuilder>& builder, const LabelNames& labels = {});
  MixedDataset(const Options& options, const Tokenizer& tokenizer, Targets targets = Targets::None,
               const LabelNames& labels = {})
      : MixedDataset(options, tokenizer, sample_builder(targets), labels) {}

  const std::vector<Part>& parts() const { return parts_; }

  std::int64_t size() const override { return ends_.back(); }
  Batch load(std::span<const std::int64_t> indices) const override;
  Batch load_for(const SampleRequest& request) const override;
  Batch load_labels(std::span<const std::int64_t> indices) const override;
  std::string describe_sample(std::int64_t index) const override;
  std::int64_t tokens_in(std::int64_t index) const override;
  std::string fingerprint() const override;
  std::vector<std::string> class_names() const override { return parts_[0].data->class_names(); }
  bool keeps_last_token() const override { return parts_[0].data->keeps_last_token(); }
  std::vector<SourceSummary> source_summaries() const override;

 private:
  std::pair<const Dataset*, std::int64_t> find(std::int64_t index) const;

  std::vector<Part> parts_;
  std::vector<std::int64_t> ends_;
};

}  // namespace tactus
