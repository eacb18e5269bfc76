#pragma once

#include "tactus/tasks/task_model.h"

namespace tactus::tasks {

/// How the data's classes are paired with those of a pretrained head.
enum class ClassMatching : std::uint8_t { Name, Order };

/// The options of a HeadedModel.
struct HeadedOptions {
  Config config;
  std::optional<double> classifier_dropout;
  bool new_head = false;
  ClassMatching match_classes = ClassMatching::Name;

  void declare(OptionSet& options);
  /// The last two, for a head whose outputs have names.
  void declare_matching(OptionSet& options);
};

/// What the tasks share that put a ClassifierHead on the backbone.
class HeadedModel : public TaskModel {
 public:
  bool count_activations(const Batch& batch, detail::ActivationCount& count) const override;

 protected:
  /// `kind` picks one of the family's heads, which gets an output for each of the names.
  /// `problem_type` is what config.json says of them, if they are no rival classes.
  HeadedModel(const HeadedOptions& options, std::shared_ptr<const Tokenizer> tokenizer,
              ClassifierHeadOptions Heads::* kind, const std::vector<std::string>& output_names,
              std::string problem_type = {});

  nlohmann::json describe_task() const override;
  /// One row for each sample. With `shares_prefixes`, a head that takes the last token gets it from
  /// encode_shared().
  at::Tensor pooled_logits(const Batch& batch, bool shares_prefixes = false);
  /// One row for each token.
  at::Tensor token_logits(const Batch& batch);
  /// The answer followed by what was asked, on one line.
  static Prediction answer_to(const Input& input, std::string answer, nlohmann::json json);

  const std::vector<std::string>& output_names() const { return output_names_; }

 private:
  double usual_dropout_;
  /// Whether its head takes one vector for each sample.
  bool pools_;
  ClassifierHead head_;
  std::vector<std::string> output_names_;
  std::string problem_type_;
};

}  // namespace tactus::tasks
