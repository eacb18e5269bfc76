#pragma once

#include "tactus/tasks/class_model.h"

namespace tactus::tasks {

struct ClassifierOptions : ClassOptions {
  /// By default one label for each row.
  std::optional<ProblemType> problem_type;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that one
  void declare(OptionSet& options);
};

/// A class, or any number of them, for each text or pair.
class Classifier final : public ClassModel {
 public:
  using Options = ClassifierOptions;

  /// `train_data` is only needed to balance the classes.
  Classifier(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
             const Dataset* train_data = nullptr);

  TensorMap forward(const Batch& batch) override { return {{"logits", pooled_logits(batch)}}; }
  Metrics metrics() const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  std::string class_suffix() const override { return "ForSequenceClassification"; }
  nlohmann::json describe_task() const override;
};

}  // namespace tactus::tasks
