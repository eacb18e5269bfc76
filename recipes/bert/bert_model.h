#pragma once

#include <memory>

#include "tactus/bert/config.h"
#include "tactus/bert/encoder.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"
#include "tactus/train/text_predictor.h"

namespace tactus::bert {

/// What every task has: an encoder named "bert", its config and its tokenizer.
class BertModel : public Model,
                  public TextPredictor,
                  public SupportsAlibi,
                  public SupportsGatedLinearUnits,
                  public SupportsLowPrecisionLayerNorm {
 public:
  std::optional<double> training_flops(const Batch& batch) const override {
    return encoder_flops(config_, batch);
  }
  std::string layer_of(const std::string& parameter) const override {
    return bert::layer_of(parameter);
  }
  std::string own_name(const std::string& stored) const override;
  FileMap files() const override;
  const Tokenizer* tokenizer() const override { return tokenizer_.get(); }

  void use_alibi() override;
  void use_gated_linear_units() override;
  void use_low_precision_layernorm() override;

  /// One sample, truncated.
  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;

 protected:
  BertModel(Config config, std::shared_ptr<const Tokenizer> tokenizer, Pooler pooler);

  /// Its class in transformers, and what else config.json says of the task.
  virtual nlohmann::json describe_task() const = 0;
  /// For a constructor, once it has added the head.
  void load_pretrained_weights(const std::vector<std::string>& labels = {}) const;
  /// For what decides a shape, such as the masked positions: that is found on the host, since a GPU
  /// could not find it without the host waiting.
  at::Tensor on_device(const at::Tensor& on_host) const;

  const Config& config() const { return config_; }
  const Encoder& encoder() const { return *encoder_; }
  std::int64_t vocab_size() const { return encoder_->word_embeddings().size(0); }
  std::int64_t longest_sample(std::optional<std::int64_t> max_length) const;

 private:
  Config config_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::shared_ptr<Encoder> encoder_;
};

}  // namespace tactus::bert
