#pragma once

#include "tactus/tasks/masking.h"
#include "tactus/tasks/task_model.h"

namespace tactus::tasks {

/// Whether each token or each sequence has the same weight in the loss.
enum class LossAverage : std::uint8_t { Token, Sequence };

/// The options of MaskedLM.
struct MaskedLMOptions {
  Config config;
  double mask_probability = 0.15;
  bool whole_word_masking = false;
  LossAverage loss_average = LossAverage::Token;

  void declare(OptionSet& options);
};

/// A masked language model, whose head runs only where there is something to predict:
/// at the tokens that have a label, or in a batch without labels at each mask.
class MaskedLM : public TaskModel,
                 public MasksTokens,
                 public SmoothsLabels,
                 public LearnsFromTeacher {
 public:
  using Options = MaskedLMOptions;

  /// Given `train_data`, evaluations also report `word_frequency_loss`.
  MaskedLM(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
           const Dataset* train_data = nullptr);

  void prepare(Batch& batch) const override;
  std::vector<double> loss_weights(const Batch& batch) const override;
  /// "positions" of the predicted tokens in the batch, and their "features".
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

  void set_label_smoothing(double share) override { label_smoothing_ = share; }

  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;
  std::vector<Example> examples(const Dataset& held_out) const override;

 protected:
  /// Selects the constructor that loads no weights.
  struct WithoutWeights {};

  /// For a subclass, which loads them once it has added its own head.
  MaskedLM(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
           const Dataset* train_data, WithoutWeights tag);

  std::string class_suffix() const override { return "ForMaskedLM"; }
  /// On the host.
  at::Tensor masked_positions(const Batch& batch) const;
  TensorMap head(const at::Tensor& positions, const at::Tensor& hidden) const;

 private:
  /// What each masked token weighs, or undefined if all weigh 1.
  at::Tensor row_weights(const Batch& batch) const;

  Masking masking_;
  LossAverage loss_average_;
  LanguageHead head_;
  at::Tensor frequency_losses_;
  double label_smoothing_ = 0;
};

/// The options of masked-LM with next-sentence prediction.
struct PretrainingOptions : MaskedLMOptions {
  double next_sentence_weight = 1;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that one
  void declare(OptionSet& options);
};

/// The same with a second term in its loss, for telling whether a pair's second text follows its
/// first. The family must have a head for that.
class Pretraining final : public MaskedLM {
 public:
  using Options = PretrainingOptions;

  Pretraining(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
              const Dataset* train_data = nullptr);

  std::vector<std::string> loss_names() const override { return {"mlm_loss", "nsp_loss"}; }
  std::vector<double> loss_weights(const Batch& batch) const override;
  /// Also "nsp_logits".
  TensorMap forward(const Batch& batch) override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  Metrics metrics() const override;

 private:
  std::string class_suffix() const override { return "ForPreTraining"; }

  ClassifierHead next_sentence_;
  double next_sentence_weight_;
};

}  // namespace tactus::tasks
