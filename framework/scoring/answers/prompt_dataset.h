#pragma once

#include "scoring/answers/prompt_rows.h"
#include "tactus/data/dataset.h"
#include "tactus/data/sample.h"

namespace tactus::detail {

/// Prompts for a model to answer, as rewards/question_batches.h describes them. They are held in
/// memory.
class PromptDataset final : public Dataset {
 public:
  /// A prompt with more than `max_length` tokens is an InputError, unless those are skipped.
  PromptDataset(const std::vector<PromptRow>& rows, const PromptOptions& options,
                const Tokenizer& tokenizer, bool skips_long_rows = false);

  std::int64_t size() const override { return std::ssize(samples_); }
  Batch load(std::span<const std::int64_t> indices) const override;
  std::int64_t tokens_in(std::int64_t index) const override {
    return std::ssize(samples_.at(index).ids);
  }
  std::string fingerprint() const override { return fingerprint_; }
  std::string name() const override { return "prompts"; }
  std::string describe_sample(std::int64_t index) const override;
  std::vector<SourceSummary> source_summaries() const override { return {summary_}; }

  /// Whether some chat is asked for several answers. Those follow each other.
  bool has_split_rows() const;
  bool begins_row(std::int64_t index) const { return origins_.at(index).piece == 0; }

 private:
  void add(Sample sample, const PromptRow& row, bool skips_long_rows);

  std::vector<Sample> samples_;
  std::vector<SampleOrigin> origins_;
  SourceSummary summary_;
  std::string fingerprint_;
};

}  // namespace tactus::detail
