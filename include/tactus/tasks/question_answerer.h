#pragma once

#include "tactus/tasks/headed_model.h"

namespace tactus::tasks {

/// The options of QuestionAnswerer.
struct QuestionAnswererOptions : HeadedOptions {
  std::int64_t max_answer_length = 30;
  /// If it is not known, the model abstains only in an evaluation that has questions without an
  /// answer.
  std::optional<bool> may_abstain;
  /// Whether such questions in the training data settle it.
  bool abstains_as_trained = true;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that one
  void declare(OptionSet& options);
};

/// Finds the span of a context that answers a question. Its "logits" are [tokens, 2], for each
/// token's being the first and the last of the answer.
class QuestionAnswerer final : public HeadedModel, public LearnsFromTeacher {
 public:
  using Options = QuestionAnswererOptions;
  /// The key of config.json for `may_abstain`.
  static constexpr const char* kAbstainsKey = "tactus_may_abstain";

  QuestionAnswerer(const Options& options, std::shared_ptr<const Tokenizer> tokenizer);

  TensorMap forward(const Batch& batch) override { return {{"logits", token_logits(batch)}}; }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  TensorMap predictions(const Batch& batch, const TensorMap& outputs) override;
  at::Tensor distillation_loss(const Batch& batch, const TensorMap& outputs,
                               const TensorMap& taught, double temperature) override;
  Metrics metrics() const override;

  /// A long context becomes overlapping windows.
  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  std::string class_suffix() const override { return "ForQuestionAnswering"; }
  nlohmann::json describe_task() const override;
  /// [2 × samples, longest sample]: for each sample its start logits and then its end logits,
  /// padded with ones that a softmax ignores.
  at::Tensor by_sample(const Batch& batch, const at::Tensor& logits) const;

  std::int64_t max_answer_length_;
  std::optional<bool> may_abstain_;
};

}  // namespace tactus::tasks
