#pragma once

#include "tactus/tasks/class_model.h"

namespace tactus::tasks {

/// The options of Classifier.
struct ClassifierOptions : ClassOptions {
  /// By default one label for each row.
  std::optional<ProblemType> problem_type;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that one
  void declare(OptionSet& options);
};

/// A class, or any number of them, for each text, pair or image.
class Classifier final : public ClassModel {
 public:
  using Options = ClassifierOptions;

  /// `tokenizer` is null for images. `train_data` is only needed to balance the classes.
  Classifier(const Options& options, std::shared_ptr<const Tokenizer> tokenizer,
             const Dataset* train_data = nullptr);

  TensorMap forward(const Batch& batch) override { return {{"logits", pooled_logits(batch)}}; }
  Metrics metrics() const override;
  Prediction interpret(const Input& input, const at::Tensor& rows, std::int64_t top) const override;

 private:
  std::string class_suffix() const override;
  nlohmann::json describe_task() const override;

  /// The classes' names, in which one that repeats has its number too.
  std::vector<std::string> distinct_names_;
};

}  // namespace tactus::tasks
