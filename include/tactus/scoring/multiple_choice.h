#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tactus/readers/row_spec.h"
#include "tactus/scoring/fewshot_options.h"
#include "tactus/tokenizers/tokenizer.h"
#include "tactus/train/benchmark.h"

namespace tactus {

/// The options of MultipleChoice; docs/guides/scores.md.
struct MultipleChoiceOptions {
  /// The benchmark whose columns and prompt are taken for the keys that are not set.
  enum class Layout : std::uint8_t { Plain, Arc, HellaSwag, Mmlu };
  /// How a row names its right choice.
  enum class GoldFormat : std::uint8_t { FromZero, FromOne, Letter, Text };

  std::vector<std::filesystem::path> files;
  std::optional<Layout> layout;
  std::optional<Column> query;
  /// One that holds a list, or one for each choice.
  std::vector<Column> choices;
  std::optional<Column> gold;
  std::optional<GoldFormat> gold_format;
  std::optional<bool> header;
  std::optional<std::string> delimiter;

  std::optional<std::string> prompt;
  std::optional<std::string> description;
  std::optional<bool> letters;
  std::string target_delimiter = " ";
  FewshotOptions fewshot;
  std::string fewshot_delimiter = "\n\n";
  bool chat = false;
  std::optional<std::int64_t> max_length;

  void declare(OptionSet& options);
};

/// Questions whose answer is the choice that a causal language model finds likeliest, as lm-eval
/// scores them. "accuracy" goes by each choice's log-likelihood, and "accuracy_norm" by that over
/// its number of characters.
class MultipleChoice final : public Benchmark {
 public:
  using Options = MultipleChoiceOptions;
  /// Reads all rows. A bad one is an InputError with its file and line.
  MultipleChoice(const Options& options, std::shared_ptr<const Tokenizer> tokenizer);

  std::int64_t size() const override;
  std::string fingerprint() const override { return fingerprint_; }
  std::string describe_sample(std::int64_t index) const override;
  /// Those of the context, and of each choice beyond it.
  std::int64_t tokens_in(std::int64_t index) const override;

  std::vector<std::string> score_names() const override { return {"accuracy", "accuracy_norm"}; }
  void check_model(const Model& model) const override;
  std::int64_t rows_at_once() const override { return 64; }
  std::vector<RowResult> score(Model& model, const Batch& batch) const override;

 private:
  class Questions;

  std::shared_ptr<const Questions> questions_;
  std::optional<std::int64_t> max_length_;
  std::string fingerprint_;
};

}  // namespace tactus
