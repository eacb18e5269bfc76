#pragma once

#include "tactus/tasks/task_model.h"

// The tasks that put a ClassifierHead on the backbone.
namespace tactus::tasks {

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

/// What the tasks below share.
class HeadedModel : public TaskModel {
 protected:
  /// `kind` picks one of the family's heads, which gets an output for each of the labels.
  HeadedModel(const RegressorOptions& options, std::shared_ptr<const Tokenizer> tokenizer,
              ClassifierHeadOptions Heads::* kind, const std::vector<std::string>& labels);

  nlohmann::json describe_task() const override;
  /// One row for each sample.
  at::Tensor pooled_logits(const Batch& batch);
  const ClassifierHead& head() const { return head_; }
  const std::vector<std::string>& labels() const { return labels_; }

 private:
  double usual_dropout_;
  ClassifierHead head_;
  std::vector<std::string> labels_;
};

/// One number for each text or pair, trained on the squared error.
class Regressor final : public HeadedModel {
 public:
  using Options = RegressorOptions;
  static constexpr Targets kTargets = Targets::Number;

  Regressor(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
      : HeadedModel(validated(options), std::move(tokenizer), &Heads::sequence, {"value"}),
        predicts_sigmoid_(options.predicts_sigmoid) {}

  TensorMap forward(const Batch& batch) override { return {{"logits", pooled_logits(batch)}}; }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  Metrics metrics() const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  std::string class_suffix() const override { return "ForSequenceClassification"; }
  nlohmann::json describe_task() const override;

  bool predicts_sigmoid_;
};

/// What the classifier and the tagger share. Its outputs have "logits", and "positions" if those
/// are of tokens.
class ClassModel : public HeadedModel, public SmoothsLabels {
 public:
  using Options = ClassifierOptions;

  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  Metrics metrics() const override;
  void set_label_smoothing(double share) override { label_smoothing_ = share; }

 protected:
  ClassModel(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
             ClassifierHeadOptions Heads::* kind);

 private:
  double label_smoothing_ = 0;
};

/// A class for each text or pair.
class Classifier final : public ClassModel {
 public:
  static constexpr Targets kTargets = Targets::Class;

  Classifier(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
      : ClassModel(options, std::move(tokenizer), &Heads::sequence) {}

  TensorMap forward(const Batch& batch) override { return {{"logits", pooled_logits(batch)}}; }
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  std::string class_suffix() const override { return "ForSequenceClassification"; }
};

/// A class for each word, from its first token.
class Tagger final : public ClassModel {
 public:
  static constexpr Targets kTargets = Targets::Tags;

  Tagger(const Options& options, std::shared_ptr<const Tokenizer> tokenizer)
      : ClassModel(options, std::move(tokenizer), &Heads::token) {}

  std::vector<double> loss_weights(const Batch& batch) const override;
  TensorMap forward(const Batch& batch) override;
  /// A long text is split, so that every word gets a label.
  Input encode_input(const Texts& texts, std::optional<std::int64_t> max_length) const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  std::string class_suffix() const override { return "ForTokenClassification"; }
};

}  // namespace tactus::tasks
