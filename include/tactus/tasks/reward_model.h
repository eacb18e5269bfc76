#pragma once

#include "tactus/tasks/headed_model.h"

namespace tactus::detail {
class PreferenceEncoder;
}

namespace tactus::tasks {

/// The options of RewardModel.
struct RewardModelOptions {
  Config config;
  bool new_head = false;
  double center_rewards = 0;
  /// No key of a recipe: its training data had a prompt and an answer end to end, with no template.
  bool joins_strings = false;

  void declare(OptionSet& options);
};

/// One number for each text or chat, trained so that a chosen answer scores above a rejected one:
/// the loss is -log σ(chosen - rejected - margin). It has no dropout.
class RewardModel final : public HeadedModel, public ReportsFigures {
 public:
  using Options = RewardModelOptions;
  /// What config.json calls its one output.
  static constexpr const char* kLabel = "reward";
  /// Where it has `joins_strings`.
  static constexpr const char* kJoinsKey = "tactus_joins_strings";

  RewardModel(const Options& options, std::shared_ptr<const Tokenizer> tokenizer);

  /// The "logits" have a row for each sample, or for each side of each pair.
  TensorMap forward(const Batch& batch) override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  std::vector<std::string> figure_names() const override;
  Metrics metrics() const override;
  std::optional<double> training_flops(const Batch& batch) const override;
  bool count_activations(const Batch& batch, detail::ActivationCount& count) const override;

  /// One text, or a prompt and its answer.
  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;
  Input encode_chat(const std::string& record,
                    std::optional<std::int64_t> max_length) const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  std::string class_suffix() const override { return "ForSequenceClassification"; }
  nlohmann::json describe_task() const override;
  /// Whether the two sides of a pair go through the network together as far as they are alike.
  bool shares_prompts() const { return family().heads().sequence.pooling == Pooling::Last; }
  Input input_of(Texts shown, std::vector<TokenId> ids) const;

  double center_rewards_;
  bool joins_strings_;
  std::shared_ptr<const detail::PreferenceEncoder> encoder_;
};

}  // namespace tactus::tasks
