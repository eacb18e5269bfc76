#pragma once

#include "rewards/answers_benchmark.h"
#include "scoring/answers/prompt_options.h"
#include "tactus/app/catalog.h"

// The two types of data in a recipe that are made of prompts.
namespace tactus::detail {

/// "prompts", to train on with rewards.
class PromptData final : public DataBlueprint {
 public:
  void declare(OptionSet& options) override;
  void fit_to(const DataUse& use) override { positions_ = use.longest_sample; }
  std::optional<std::vector<TextDatasetOptions>> corpus() const override {
    return std::vector<TextDatasetOptions>();
  }
  std::shared_ptr<Dataset> build(const DataContext& context) const override;

 private:
  enum class LongRows : std::uint8_t { Refuse, Skip };

  PromptOptions options_;
  LongRows too_long_ = LongRows::Refuse;
  std::optional<std::int64_t> positions_;
  bool rewards_calls_ = false;
};

/// "answers", which scores what a model writes.
class GeneratedAnswers final : public AnswersBenchmark {
 public:
  struct Options {
    PromptOptions prompts;
    std::vector<std::string> scorers;
    std::optional<std::string> pattern;
    GenerationOptions generation{.max_new_tokens = 256, .generation_config = false};
    /// No key of a recipe: how its training data is read.
    std::optional<TrainedInput> trained;

    void declare(OptionSet& options);
  };

  GeneratedAnswers(const Options& options, const DataContext& context);
};

}  // namespace tactus::detail
