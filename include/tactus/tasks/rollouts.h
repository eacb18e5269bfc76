#pragma once

#include <map>

#include "tactus/rewards/reward.h"
#include "tactus/tasks/grpo.h"
#include "tactus/train/dataset_source.h"

namespace tactus::tasks {

/// The batches that a Grpo trains on. For each prompt in a batch of the setup's `train_data` it
/// samples a group of answers from the weights that are being trained, and has them scored.
///
/// A sample is a prompt with one answer, whose tokens have "labels", and it has its "advantages".
/// With several updates its tokens also have "old_log_probs", and with a beta
/// "reference_log_probs".
class Rollouts final : public DatasetSource {
 public:
  /// `policy` is the setup's model.
  Rollouts(std::shared_ptr<Grpo> policy, Rewards rewards);

  void start(const TrainerSetup& setup, const State& state) override;
  std::optional<SourcedBatch> next(const BatchRequest& request, const State& state,
                                   Control& control) override;
  std::int64_t steps_per_batch() const override { return options_.updates_per_rollout; }
  Batch largest_batch_of(const Batch& rows) const override;

  void save_state(SavedState& saved) const override;
  void load_state(const SavedState& saved) override;
  void close() override;

 private:
  /// It changes nothing of this source's state unless it succeeds.
  void roll_out(const Batch& prompts, RandomKey key, Control& control);
  void watch_learning(bool has_gradient, double mean_reward);

  std::shared_ptr<Grpo> policy_;
  Rewards rewards_;
  GrpoOptions options_;
  /// Off for `tactus check`, and in all processes but the first.
  bool warns_ = false;
  bool is_rehearsal_ = false;
  /// For the passes that need no gradient.
  std::int64_t answers_in_pass_ = 1;

  /// The latest rollout, which every process has whole, so that any number can resume it.
  Batch answers_;
  std::map<std::string, double> figures_;
  std::int64_t prompts_ = 0;
  bool completes_epoch_ = false;
  std::int64_t updates_left_ = 0;

  std::int64_t rollouts_ = 0;
  /// How many of the latest have had nothing to teach.
  std::int64_t idle_rollouts_ = 0;
};

/// For an Evaluator: a Benchmark whose "reward" is the mean reward of the model's greedy answers.
std::shared_ptr<const Dataset> mean_reward_on(std::shared_ptr<const Dataset> prompts,
                                              Rewards rewards, const GrpoOptions& options);

}  // namespace tactus::tasks
