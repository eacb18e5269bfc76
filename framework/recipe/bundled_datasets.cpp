#include "recipe/data_components.h"
#include "recipe/image_data.h"
#include "scoring/answers/answer_data.h"
#include "tactus/data/mixed_dataset.h"
#include "tactus/data/text_dataset.h"
#include "tactus/scoring/multiple_choice.h"

namespace tactus::detail {
namespace {

template <FileFormat Format>
class TextData final : public DataBlueprint {
 public:
  void declare(OptionSet& options) override { options_.declare(options); }
  void fit_to(const DataUse& use) override { options_.fit_to(use); }
  std::optional<std::vector<TextDatasetOptions>> corpus() const override {
    return std::vector{options_};
  }

  std::shared_ptr<Dataset> build(const DataContext& context) const override {
    TextDatasetOptions options = options_;
    options.prompts = context.prompts;
    return std::make_shared<TextDataset>(options, *context.tokenizer(), context.samples,
                                         context.labels);
  }

 private:
  TextDatasetOptions options_{.format = Format};
};

class MixedData final : public DataBlueprint {
 public:
  void declare(OptionSet& options) override { options_.declare(options); }
  void fit_to(const DataUse& use) override { options_.fit_to(use); }
  std::optional<std::vector<TextDatasetOptions>> corpus() const override {
    return options_.corpus();
  }

  std::shared_ptr<Dataset> build(const DataContext& context) const override {
    MixedDatasetOptions options = options_;
    options.cutting.prompts = context.prompts;
    return std::make_shared<MixedDataset>(options, *context.tokenizer(), context.samples,
                                          context.labels);
  }

 private:
  MixedDatasetOptions options_;
};

}  // namespace

void add_datasets(Catalog<Dataset, DataBlueprint>& datasets) {
  using enum FileFormat;
  datasets.add<TextData<Text>>("text", "Plain text files.");
  datasets.add<TextData<JsonLines>>("jsonl", "A JSON record on each line.");
  datasets.add<TextData<Tar>>("tar", "Tar shards whose members are text or JSON Lines.");
  datasets.add<TextData<Table>>("table", "CSV or TSV.");
  datasets.add<TextData<Parquet>>("parquet", "Parquet or Arrow, read as a table is.");
  datasets.add<TextData<Conll>>(
      "conll", "A word and its labels on each line, and blank lines between sentences.");
  datasets.add<TextData<Squad>>("squad", "Questions, each with a context and the answers in it.");
  datasets.add<TextData<Fasta>>("fasta", "Protein sequences, each by itself.");
  datasets.add<TextData<Chat>>("chat",
                               "Records of messages, or of a prompt and its completion, as in "
                               "ShareGPT and Alpaca. Only answers are learnt.");
  datasets.add<TextData<Preferences>>(
      "preferences",
      "A prompt with a chosen and a rejected answer, as TRL and LLaMA-Factory read.");
  datasets.add<ImageData>("images",
                          "JPEG and PNG, in a folder for each class, a tar archive or Parquet.");
  datasets.add<PromptData>("prompts", "Texts or chats to answer, for a model that takes rewards.");
  datasets.add<GeneratedAnswers>(
      "answers", "Prompts that the model answers, scored against the expected answers.");
  datasets.add<MixedData>("mix", "Several sources, in proportion to their weights.");
  datasets.add<MultipleChoice>(
      "multiple_choice", "A benchmark of questions with choices, scored as lm-eval scores them.",
      [](const MultipleChoiceOptions& options, const DataContext& context) {
        return std::make_shared<MultipleChoice>(options, context.tokenizer());
      });
  datasets.set_default("text");
}

}  // namespace tactus::detail
