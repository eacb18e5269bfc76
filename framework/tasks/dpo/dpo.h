#pragma once

#include "tactus/tasks/causal_lm.h"
#include "tasks/dpo/reference.h"

namespace tactus::tasks {

struct DpoOptions {
  enum class Loss : std::uint8_t { Sigmoid, Ipo };

  Config config;
  Loss loss = Loss::Sigmoid;
  double beta = 0.1;
  double sft_weight = 0;
  /// No key of a recipe, as in CausalLMOptions.
  nlohmann::json generation_config = nlohmann::json::object();

  void declare(OptionSet& options);
};

/// A language model that learns to prefer chosen answers to rejected ones, more than its reference
/// does. A ReferenceKeeper must fill that in. To a batch without pairs it is a CausalLM.
class Dpo final : public CausalLM, public ReportsFigures {
 public:
  Dpo(const DpoOptions& options, std::shared_ptr<const Tokenizer> tokenizer);

  std::vector<double> loss_weights(const Batch& batch) const override;
  std::vector<std::string> loss_names() const override;
  /// The "log_probs" and "reference_log_probs" of each side of each pair.
  TensorMap forward(const Batch& batch) override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  TensorMap predictions(const Batch& batch, const TensorMap& outputs) override;
  std::vector<std::string> figure_names() const override;
  Metrics metrics() const override;
  std::optional<double> training_flops(const Batch& batch) const override;
  bool count_activations(const Batch& batch, detail::ActivationCount& count) const override;
  FileMap files() const override;
  void set_label_smoothing(double share) override;

  Reference& reference() { return reference_; }
  /// Whether the base is the reference and can be had, which it cannot once the adapter is merged.
  bool can_score_any_pair() const {
    return reference_.source == Reference::Source::Base && adapter() != nullptr;
  }
  /// [2 × samples]: what the weights give without gradients, and with the adapter off if the
  /// reference is the base.
  at::Tensor score_as_reference(const Batch& pairs);
  /// The checksum of `model.from`. It is empty if that gave no weights.
  std::string pretrained_checksum() const;
  /// Whether a checkpoint's weights take the place of those.
  bool is_loaded_over() const { return config().is_loaded_over; }

 private:
  /// Undefined while the model is its own reference.
  at::Tensor reference_log_probs(const Batch& pairs);

  DpoOptions::Loss loss_;
  double beta_;
  double sft_weight_;
  Reference reference_;
};

}  // namespace tactus::tasks
