#pragma once

#include "tactus/bert/bert_model.h"
#include "tactus/bert/masking.h"

namespace tactus::bert {

enum class LossAverage : std::uint8_t { Token, Sequence };

struct MaskedLMOptions {
  Config config;
  double mask_probability = 0.15;
  bool whole_word_masking = false;
  LossAverage loss_average = LossAverage::Token;

  void declare(OptionSet& options);
};

/// Hugging Face's BertForMaskedLM, with its head run only where there is something to predict:
/// at the tokens that have a label, or in a batch without labels at each [MASK].
class MaskedLM : public BertModel, public MasksTokens, public SmoothsLabels {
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
  Metrics metrics() const override;
  std::optional<double> training_flops(const Batch& batch) const override;

  void set_label_smoothing(double share) override { label_smoothing_ = share; }

  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;
  std::vector<Example> examples(const Dataset& held_out) const override;

 protected:
  /// It loads no weights.
  MaskedLM(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
           const Dataset* train_data, Pooler pooler);

  nlohmann::json describe_task() const override { return {{"architectures", {"BertForMaskedLM"}}}; }
  /// On the host.
  at::Tensor masked_positions(const Batch& batch) const;
  TensorMap head(const at::Tensor& positions, const at::Tensor& hidden) const;

 private:
  Masking masking_;
  LossAverage loss_average_;
  std::shared_ptr<Dense> transform_;
  std::shared_ptr<LayerNorm> norm_;
  at::Tensor decoder_bias_;
  at::Tensor frequency_losses_;
  double label_smoothing_ = 0;
};

/// Hugging Face's BertForPreTraining. Its loss has a second term, for telling whether a pair's
/// second text follows its first.
class Pretraining final : public MaskedLM {
 public:
  static constexpr Targets kTargets = Targets::NextSentence;

  Pretraining(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
              const Dataset* train_data = nullptr);

  std::vector<std::string> loss_names() const override { return {"mlm_loss", "nsp_loss"}; }
  std::vector<double> loss_weights(const Batch& batch) const override;
  /// Also "nsp_logits".
  TensorMap forward(const Batch& batch) override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  Metrics metrics() const override;

 private:
  nlohmann::json describe_task() const override {
    return {{"architectures", {"BertForPreTraining"}}};
  }

  std::shared_ptr<Dense> relationship_;
};

}  // namespace tactus::bert
