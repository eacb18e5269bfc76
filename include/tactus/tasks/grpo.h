#pragma once

#include "tactus/tasks/causal_lm.h"

namespace tactus::tasks {

/// Whose standard deviation an answer's advantage is divided by.
enum class RewardScaling : std::uint8_t { Group, Batch, None };

/// The options of Grpo, which its Rollouts follow too.
struct GrpoOptions {
  Config config;

  std::int64_t generations = 8;
  double temperature = 1;
  std::int64_t max_new_tokens = 512;
  std::vector<std::string> stop;
  std::int64_t answers_at_once = 64;

  RewardScaling scale_rewards = RewardScaling::Group;
  bool mask_truncated = false;
  std::int64_t updates_per_rollout = 1;
  double epsilon = 0.2;
  std::optional<double> epsilon_high;
  double beta = 0;

  std::int64_t patience = 50;
  std::int64_t table_every = 10;
  /// No key of a recipe: a pretrained model's generation_config.json.
  nlohmann::json generation_config = nlohmann::json::object();

  void declare(OptionSet& options);
  /// How the answers of a rollout are sampled.
  GenerationOptions sampling() const;
};

/// A language model that learns from rewards by group relative policy optimization (Shao et al.,
/// 2024), with the loss averaged over all answers' tokens. It trains on the batches of Rollouts,
/// and with any other batch it is a CausalLM.
class Grpo : public CausalLM, public ReportsFigures {
 public:
  using Options = GrpoOptions;

  Grpo(const Options& options, std::shared_ptr<const Tokenizer> tokenizer);

  /// For each token of the answers that have a gradient: its "log_probs", its answer's
  /// "advantages", and the batch's "old_log_probs" and "reference_log_probs".
  TensorMap forward(const Batch& batch) override;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override;
  std::vector<std::string> figure_names() const override;
  std::optional<double> training_flops(const Batch& batch) const override;
  bool count_activations(const Batch& batch, detail::ActivationCount& count) const override;
  /// Neither of these two has a meaning for this loss, so each is an InputError.
  void set_label_smoothing(double share) override;
  at::Tensor loss_against(Model& teacher, const Batch& batch, const TensorMap& outputs,
                          double temperature) override;

  const Options& options() const { return options_; }
  /// Of the labelled tokens of a batch on the host, in the distribution that answers are sampled
  /// from.
  at::Tensor log_probs_of(const Batch& answers);

 private:
  Options options_;
};

}  // namespace tactus::tasks
