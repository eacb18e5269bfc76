#pragma once

#include <memory>

#include "tactus/bert/config.h"
#include "tactus/bert/encoder.h"
#include "tactus/data/dataset.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"
#include "tactus/train/text_predictor.h"

namespace tactus::bert {

struct MaskedLMOptions {
  Config config;
  double mask_probability = 0.15;

  void declare(OptionSet& options);
};

/// Hugging Face's BertForMaskedLM, with its head run only where there is something to predict:
/// at the tokens that have a label, or in a batch without labels at each [MASK].
class MaskedLM final : public Model,
                       public TextPredictor,
                       public MasksTokens,
                       public SmoothsLabels,
                       public SupportsAlibi,
                       public SupportsGatedLinearUnits,
                       public SupportsLowPrecisionLayerNorm {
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
  std::string layer_of(const std::string& parameter) const override {
    return bert::layer_of(parameter);
  }
  FileMap files() const override;
  const Tokenizer* tokenizer() const override { return tokenizer_.get(); }

  void set_label_smoothing(double share) override { label_smoothing_ = share; }
  void use_alibi() override;
  void use_gated_linear_units() override;
  void use_low_precision_layernorm() override;

  std::vector<TokenId> encode_input(const std::string& text) const override;
  std::vector<Prediction> interpret(const Batch& batch, const TensorMap& predictions,
                                    std::int64_t top) const override;
  std::vector<Example> examples(const Dataset& held_out) const override;

 private:
  Options options_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::shared_ptr<Encoder> encoder_;
  std::shared_ptr<Dense> transform_;
  std::shared_ptr<LayerNorm> norm_;
  at::Tensor decoder_bias_;
  at::Tensor frequency_losses_;
  double label_smoothing_ = 0;
};

}  // namespace tactus::bert
