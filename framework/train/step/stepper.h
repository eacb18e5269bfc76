#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "tactus/distributed/replicas.h"
#include "tactus/optim/loss_scaler.h"
#include "tactus/train/engine/run_context.h"
#include "tactus/train/step/gradient_pass.h"
#include "tactus/train/step/recovery.h"

namespace tactus::detail {

void copy_from_first(ProcessGroup& group, const TensorMap& tensors);

/// Takes optimizer steps, and owns what only those need.
class Stepper {
 public:
  explicit Stepper(RunContext& run);
  // The engine's records point back to it.
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  /// After INIT: puts the model on its device, makes it the same in every process, and gives the
  /// optimizer this process's parameters.
  void place_model();
  /// After FIT_START, when algorithms have added their buffers.
  void begin_fit() { buffers_ = run_.data.model->unique_buffers(); }

  /// Computes the gradient of the state's batch and, if the step is sound, updates the weights.
  /// Where results are read late it returns Apply: the device decides, and the next flush of the
  /// records learns what it did.
  StepAction step(double lr_factor, const std::function<bool()>& can_roll_back);

  Microbatching& microbatching() { return microbatching_; }
  const Microbatching& microbatching() const { return microbatching_; }
  RecoveryState& recovery() { return recovery_; }
  /// Of an optimizer's state, the tensors of the parameters that this process updates, and those
  /// that belong to none.
  TensorMap own_optimizer_state(TensorMap state) const;

  /// Its keys of a checkpoint's state.json.
  nlohmann::json to_json() const;
  void load(const nlohmann::json& saved);

 private:
  class BufferBackup;

  /// Whether the host reads a step's results during the next, so that it never waits for a GPU.
  /// A rollback must be decided before the weights change.
  bool reads_late() const { return steps_on_device_ && !run_.setup.recovery.rollback; }
  void attach_optimizer(TensorMap parameters);
  void finalize_gradients();
  void update_weights(double lr_factor, const at::Tensor& is_bad, const BufferBackup& backup);
  void check_pending_step();

  RunContext& run_;
  Microbatching microbatching_;
  RecoveryState recovery_;
  /// Null for one process.
  std::unique_ptr<Replicas> replicas_;
  /// Null but in fp16.
  std::unique_ptr<LossScaler> scaler_;
  /// The model's. Walking the modules for them would slow each small step.
  TensorMap buffers_;
  bool steps_on_device_ = false;
  std::optional<StepHealth> unread_;
};

}  // namespace tactus::detail
