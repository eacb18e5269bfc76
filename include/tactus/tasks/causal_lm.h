#pragma once

#include <memory>

#include "tactus/tasks/task_model.h"
#include "tactus/tasks/token_scores.h"
#include "tactus/train/text_generator.h"

namespace tactus::tasks {

class GenerationConfig;

/// The options of CausalLM.
struct CausalLMOptions {
  Config config;
  bool isolate_documents = false;
  /// No key of a recipe: a pretrained model's generation_config.json.
  nlohmann::json generation_config = nlohmann::json::object();

  void declare(OptionSet& options);
};

/// A language model that predicts each token from those before it. A batch's "labels" have the id
/// of each token that counts, in that token's own place, and kNoLabel elsewhere.
class CausalLM : public TaskModel,
                 public TextGenerator,
                 public SmoothsLabels,
                 public LearnsFromTeacher {
 public:
  using Options = CausalLMOptions;

  CausalLM(const Options& options, std::shared_ptr<const Tokenizer> tokenizer);

  /// In a batch that has no labels, every token counts.
  void prepare(Batch& batch) const override;
  std::vector<double> loss_weights(const Batch& batch) const override;
  /// The "positions" that a labelled token follows, or without labels each sample's last, and their
  /// "features".
  TensorMap forward(const Batch& batch) override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  /// "positions", and their "logits".
  TensorMap predictions(const Batch& batch, const TensorMap& outputs) override;
  at::Tensor distillation_loss(const Batch& batch, const TensorMap& outputs,
                               const TensorMap& taught, double temperature) override;
  at::Tensor loss_against(Model& teacher, const Batch& batch, const TensorMap& outputs,
                          double temperature) override;
  Metrics metrics() const override;
  std::optional<double> training_flops(const Batch& batch) const override;
  bool count_activations(const Batch& batch, detail::ActivationCount& count) const override;
  FileMap files() const override;
  void set_label_smoothing(double share) override { label_smoothing_ = share; }

  /// Scores each labelled token but a sample's first, or without "labels" all of those, given the
  /// tokens before it in its sample. Neighbouring samples that begin alike share that work.
  TokenScores score_tokens(const Batch& batch, const ScoringOptions& options = {});

  /// For the likeliest next tokens.
  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

  std::vector<TokenId> encode_prompt(std::string_view text) const override;
  void check_prompt(std::span<const TokenId> ids) const override;
  std::vector<Completion> generate(std::span<const Prompt> prompts,
                                   const GenerationOptions& options,
                                   const Listener& listener) const override;
  std::int64_t context_length() const override { return family().longest_sample(); }
  Session start_session() const override;

 protected:
  /// training_flops() and count_activations(), for a task whose pass is score_tokens().
  std::optional<double> scoring_flops(const Batch& batch) const;
  bool count_scoring_activations(const Batch& batch, detail::ActivationCount& count) const;

 private:
  std::string class_suffix() const override { return family().naming().causal_lm_suffix; }

  bool isolates_documents_;
  std::shared_ptr<const GenerationConfig> generation_;
  LanguageHead head_;
  double label_smoothing_ = 0;
};

}  // namespace tactus::tasks
