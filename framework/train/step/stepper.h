#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "optim/lazy_state.h"
#include "optim/loss_scaler.h"
#include "train/engine/run_context.h"
#include "train/step/gradient_pass.h"
#include "train/step/recovery.h"

namespace tactus {
class AlternatingOptimizer;
}

namespace tactus::detail {

struct StepResult {
  StepAction action;
  /// Of all processes.
  std::int64_t tokens;
};

/// Takes optimizer steps, and owns what only those need.
class Stepper {
 public:
  explicit Stepper(RunContext& run);
  // The engine's records point back to it.
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  /// Once the model is placed: gives the optimizer this process's parameters.
  void attach_optimizer();
  /// After FIT_START, when algorithms have added their buffers.
  void begin_fit() { buffers_ = run_.data.model->unique_buffers(); }

  /// Before BATCH_START: settles whose turn the next step is, and asks the schedule for its rate.
  void choose_rate();
  /// Computes the gradient of the state's batch and, if the step is sound, updates the weights.
  /// Where results are read late it returns Apply: the device decides, and the next flush of the
  /// records learns what it did.
  StepResult step(const std::function<bool()>& can_roll_back);

  Microbatching& microbatching() { return microbatching_; }
  const Microbatching& microbatching() const { return microbatching_; }
  RecoveryState& recovery() { return recovery_; }
  /// An optimizer's state, without that of the parameters that another process alone updates.
  TensorMap own_optimizer_state(TensorMap state) const;

  /// Its keys of a checkpoint's state.json.
  nlohmann::json to_json() const;
  void load(const nlohmann::json& saved);

 private:
  class BufferBackup;

  /// Whether the host reads a step's results during the next, so that it never waits for a GPU.
  /// A rollback must be decided before the weights change.
  bool reads_late() const { return steps_on_device_ && !run_.setup.recovery.rollback; }
  /// Of the batch that follows this many. Empty unless optimizers take turns.
  std::string turn_after(std::int64_t batches) const;
  BatchResult take_gradients(const BufferBackup& backup);
  void log_losses(const LossTotal& total);
  StepAction judge(const StepHealth& health, const std::function<bool()>& can_roll_back);
  StepAction conclude(const LossTotal& total, const BufferBackup& backup,
                      const std::function<bool()>& can_roll_back);
  void finalize_gradients();
  void update_weights(const at::Tensor& is_bad, const BufferBackup& backup);
  void check_pending_step();

  RunContext& run_;
  Microbatching microbatching_;
  StrayParameterWatch strays_;
  RecoveryState recovery_;
  /// Null unless the optimizer is one.
  AlternatingOptimizer* alternating_ = nullptr;
  /// These go by turn. Each has its own usual loss, and its own count of bad steps.
  std::map<std::string, RecoveryState> recovery_of_turns_;
  std::map<std::string, std::vector<at::Tensor>> idle_parameters_;
  std::map<std::string, LazyStateCheck> state_checks_;
  /// Null but in fp16.
  std::unique_ptr<LossScaler> scaler_;
  /// The model's. Walking the modules for them would slow each small step.
  TensorMap buffers_;
  bool steps_on_device_ = false;
  /// False in a run that began when norms were known by their names alone.
  bool knows_norms_ = true;
  std::optional<StepHealth> unread_;
};

}  // namespace tactus::detail
