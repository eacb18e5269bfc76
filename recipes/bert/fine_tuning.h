#pragma once

#include "tactus/bert/bert_model.h"

// The tasks that put one linear layer on the encoder.
namespace tactus::bert {

struct RegressorOptions {
  Config config;
  std::optional<double> classifier_dropout;
  /// No key of a recipe: a cross-encoder's files may ask for a sigmoid on its predictions.
  bool predicts_sigmoid = false;

  void declare(OptionSet& options);
};

struct ClassifierOptions : RegressorOptions {
  std::vector<std::string> labels;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that one
  void declare(OptionSet& options);
};

/// The layer "classifier" and its dropout.
class LinearHead : public BertModel {
 protected:
  LinearHead(const RegressorOptions& options, std::shared_ptr<const Tokenizer> tokenizer,
             Pooler pooler, const std::vector<std::string>& outputs);

  /// In fp32. Each row of `features` has a key.
  at::Tensor logits_of(const at::Tensor& features, std::span<const RandomKey> keys) const;
  /// One row for each sample.
  at::Tensor pooled_logits(const Batch& batch);
  nlohmann::json describe_head(const char* architecture,
                               const std::vector<std::string>& labels) const;

 private:
  std::shared_ptr<Dense> classifier_;
  double dropout_;
};

/// Hugging Face's BertForSequenceClassification with one output, trained on the squared error.
class Regressor final : public LinearHead {
 public:
  using Options = RegressorOptions;
  static constexpr Targets kTargets = Targets::Number;

  Regressor(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
      : LinearHead(validated(options), std::move(tokenizer), Pooler::With, {"value"}),
        predicts_sigmoid_(options.predicts_sigmoid) {}

  TensorMap forward(const Batch& batch) override { return {{"logits", pooled_logits(batch)}}; }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  Metrics metrics() const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  nlohmann::json describe_task() const override;

  bool predicts_sigmoid_;
};

/// What the classifier and the tagger share. Its outputs have "logits", and "positions" if those
/// are of tokens.
class ClassHead : public LinearHead, public SmoothsLabels {
 public:
  using Options = ClassifierOptions;

  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  Metrics metrics() const override;
  void set_label_smoothing(double share) override { label_smoothing_ = share; }

 protected:
  ClassHead(const Options& options, std::shared_ptr<const Tokenizer> tokenizer, Pooler pooler);

  const std::vector<std::string>& labels() const { return labels_; }

 private:
  std::vector<std::string> labels_;
  double label_smoothing_ = 0;
};

/// Hugging Face's BertForSequenceClassification.
class Classifier final : public ClassHead {
 public:
  static constexpr Targets kTargets = Targets::Class;

  Classifier(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
      : ClassHead(options, std::move(tokenizer), Pooler::With) {}

  TensorMap forward(const Batch& batch) override { return {{"logits", pooled_logits(batch)}}; }
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  nlohmann::json describe_task() const override {
    return describe_head("BertForSequenceClassification", labels());
  }
};

/// Hugging Face's BertForTokenClassification, on the first token of each word.
class Tagger final : public ClassHead {
 public:
  static constexpr Targets kTargets = Targets::Tags;

  Tagger(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
      : ClassHead(options, std::move(tokenizer), Pooler::Without) {}

  std::vector<double> loss_weights(const Batch& batch) const override;
  TensorMap forward(const Batch& batch) override;
  /// A long text is split, so that every word gets a label.
  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  nlohmann::json describe_task() const override {
    return describe_head("BertForTokenClassification", labels());
  }
};

}  // namespace tactus::bert
