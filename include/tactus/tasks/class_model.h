#pragma once

#include "tactus/tasks/class_weights.h"
#include "tactus/tasks/headed_model.h"

namespace tactus::tasks {

/// The options of a task that predicts classes.
struct ClassOptions : HeadedOptions {
  std::vector<std::string> labels;
  ClassWeights class_weights;
  /// No key of a recipe. A pretrained model's names may repeat: ImageNet has "crane" twice.
  bool may_repeat_labels = false;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that one
  void declare(OptionSet& options);
};

/// How many classes a row has, which decides a classifier's loss.
enum class ProblemType : std::uint8_t {
  SingleLabel,  ///< a softmax over the classes
  MultiLabel,   ///< a sigmoid for each
  Binary,       ///< one sigmoid, for the second of two
};

/// What the classifier and the tagger share. Its outputs have "logits", and "positions" if those
/// are of tokens. Class weights and label smoothing apply in training only.
class ClassModel : public HeadedModel, public SmoothsLabels, public LearnsFromTeacher {
 public:
  std::vector<double> loss_weights(const Batch& batch) const override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  at::Tensor distillation_loss(const Batch& batch, const TensorMap& outputs,
                               const TensorMap& taught, double temperature) override;
  Metrics metrics() const override;
  std::vector<std::string> label_names() const override { return classes_; }
  void set_label_smoothing(double share) override { label_smoothing_ = share; }

 protected:
  /// `train_data` is only needed to balance the classes.
  ClassModel(const ClassOptions& options, std::shared_ptr<const Tokenizer> tokenizer,
             ClassifierHeadOptions Heads::* kind, ProblemType problem, const Dataset* train_data);

  const std::vector<std::string>& classes() const { return classes_; }
  ProblemType problem() const { return problem_; }

 private:
  /// On the device, or undefined if no class weighs more than another now.
  at::Tensor active_weights() const;
  static at::Tensor targets_of(const Batch& batch, const TensorMap& outputs);

  std::vector<std::string> classes_;
  ProblemType problem_;
  /// On the host, one for each output.
  at::Tensor class_weights_;
  double label_smoothing_ = 0;
};

}  // namespace tactus::tasks
