#pragma once

#include "tactus/tasks/headed_model.h"

namespace tactus::tasks {

/// The options of Regressor.
struct RegressorOptions : HeadedOptions {
  /// What a prediction goes through.
  enum class Activation : std::uint8_t { Identity, Sigmoid };

  /// No key of a recipe: the data names the numbers if there are several.
  std::vector<std::string> targets = {"value"};
  /// By default none.
  std::optional<Activation> activation;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that one
  void declare(OptionSet& options);
};

/// One number or several for each text or pair, trained on the squared error.
class Regressor final : public HeadedModel, public LearnsFromTeacher {
 public:
  using Options = RegressorOptions;

  Regressor(const Options& options, std::shared_ptr<const Tokenizer> tokenizer);

  std::vector<double> loss_weights(const Batch& batch) const override;
  TensorMap forward(const Batch& batch) override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  at::Tensor distillation_loss(const Batch& batch, const TensorMap& outputs,
                               const TensorMap& taught, double temperature) override;
  Metrics metrics() const override;
  std::vector<std::string> label_names() const override { return output_names(); }
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  std::string class_suffix() const override { return "ForSequenceClassification"; }
  nlohmann::json describe_task() const override;

  bool predicts_sigmoid_;
};

}  // namespace tactus::tasks
