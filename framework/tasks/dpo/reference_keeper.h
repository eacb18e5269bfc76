#pragma once

#include "tactus/train/trainer.h"
#include "tasks/dpo/dpo.h"

namespace tactus::tasks {

/// Fixes a Dpo's reference when training begins, scores the pairs that it must know ahead, and
/// carries it through checkpoints. It only ever scores with weights that are the reference's.
class ReferenceKeeper final : public Callback {
 public:
  explicit ReferenceKeeper(const TrainerSetup& setup);

  void save_state(SavedState& saved) const override;
  void load_state(const SavedState& saved) override;

 private:
  using Data = std::vector<std::shared_ptr<const Dataset>>;

  void before_load(const State& state, Control& control) override;
  void fit_start(const State& state, Control& control) override;
  void eval_standalone_start(const State& state, Control& control) override;

  /// Makes the present weights the reference.
  void begin(const State& state);
  /// The evaluators' data, and with `for_training` any training data that is to be known ahead.
  Data data_to_know(const State& state, bool for_training) const;
  /// Scores what the reference lacks of it, or throws if the weights are no longer the reference's.
  void complete(const Data& data, bool has_starting_weights, const State& state, Control& control);

  std::shared_ptr<Dpo> model_;
  std::shared_ptr<const Dataset> training_;
  Data evaluated_;
  bool has_loaded_ = false;
};

}  // namespace tactus::tasks
