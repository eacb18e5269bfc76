#pragma once

#include "tactus/data/batch.h"
#include "tactus/rewards/reward.h"
#include "tactus/train/benchmark.h"
#include "tactus/train/text_generator.h"

namespace tactus::detail {

/// Has a model answer each prompt, and reports each reward under its name, and as "ended" the share
/// of answers that no limit cut off.
class AnswersBenchmark : public Benchmark {
 public:
  struct Parts {
    /// As question_batches.h describes it.
    std::shared_ptr<const Dataset> prompts;
    Rewards rewards;
    GenerationOptions generation;
    /// The main score is "reward", their weighted sum. Otherwise it is the first of them.
    bool reports_total = false;
  };

  explicit AnswersBenchmark(Parts parts) : parts_(std::move(parts)) {}

  std::vector<std::string> score_names() const override;
  void check_model(const Model& model) const override;
  std::int64_t rows_at_once() const override;
  std::vector<RowResult> score(Model& model, const Batch& batch) const override;

  std::int64_t size() const override { return parts_.prompts->size(); }
  Batch load(std::span<const std::int64_t> indices) const override {
    return parts_.prompts->load(indices);
  }
  std::int64_t tokens_in(std::int64_t index) const override {
    return parts_.prompts->tokens_in(index);
  }
  std::string fingerprint() const override { return parts_.prompts->fingerprint(); }
  std::string name() const override { return "answers"; }
  std::string describe_sample(std::int64_t index) const override {
    return parts_.prompts->describe_sample(index);
  }
  std::vector<SourceSummary> source_summaries() const override {
    return parts_.prompts->source_summaries();
  }

 private:
  Parts parts_;
};

}  // namespace tactus::detail
