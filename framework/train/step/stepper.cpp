#include "tactus/train/step/stepper.h"

#include <ATen/ATen.h>

#include <limits>

#include "tactus/core/log.h"
#include "tactus/train/replication.h"
#include "tactus/train/step/gradient_pass.h"

namespace tactus::detail {
namespace {

// A forward pass changes buffers, such as running means, before it is known to be bad.
class BufferBackup {
 public:
  explicit BufferBackup(const TensorMap& buffers) : buffers_(buffers) {
    for (const auto& [name, buffer] : buffers_) before_[name] = buffer.detach().clone();
  }

  const TensorMap& buffers() const { return buffers_; }
  void restore() const { copy_weights(buffers_, before_); }
  void restore_if(const at::Tensor& condition) const {
    for (const auto& [name, buffer] : buffers_) {
      buffer.detach().copy_(at::where(condition, before_.at(name), buffer.detach()));
    }
  }

 private:
  const TensorMap& buffers_;
  TensorMap before_;
};

void make_gradients_whole(Run& run) {
  Gradients& gradients = run.data.gradients;
  if (!run.scaler) {
    gradients.measure_shares();
    return;
  }
  // Not deferred, so that grad() means the same in every precision.
  gradients.scale_by(run.scaler->scale().reciprocal());
  gradients.edit([](const at::Tensor&, const at::Tensor&) {});
}

// `is_bad` is only true on the device's word, when the host has not looked.
void update_weights(Run& run, double lr_factor, const at::Tensor& is_bad,
                    const BufferBackup& backup) {
  StateData& data = run.data;
  if (run.steps_on_device) {
    data.optimizer->step_on_device(lr_factor, data.gradients.pending_scale_on_device(), is_bad);
    data.gradients.forget_scale();
    backup.restore_if(is_bad);
  } else {
    data.optimizer->step(lr_factor, data.gradients.pending_scale());
  }
  if (!run.replicas) return;
  run.replicas->share_updates();
  copy_from_first(*data.group, backup.buffers());
}

}  // namespace

Verdict take_step(Run& run, double lr_factor, const std::function<bool()>& can_roll_back) {
  StateData& data = run.data;
  const std::int64_t number = data.progress.now.batch + 1;
  data.gradients.clear();
  data.loss = std::numeric_limits<double>::quiet_NaN();
  if (run.recovery.leaves_out(number)) {
    run.settle();
    return Verdict::Skip;
  }

  for (const auto& module : data.held_in_eval_mode) module->eval();
  const BufferBackup backup(run.buffers);
  run.emit(Event::BEFORE_TRAIN_BATCH);
  const LossTotal total = accumulate_gradients(run, [&] { backup.restore(); });
  const at::Tensor loss = total.mean();
  data.loss = ops::Reading(loss);
  const std::vector<std::string> terms = data.model->loss_names();
  for (std::size_t i = 0; i < terms.size(); ++i) {
    data.logged[terms[i]] = ops::Reading(total.mean_of(i));
  }
  make_gradients_whole(run);
  run.emit(Event::AFTER_TRAIN_BATCH);
  if (!total.has_weight()) {
    log::debug("batch {} has nothing to learn from; skipping the step", number);
    run.settle();
    return Verdict::Skip;
  }

  const at::Tensor norm = data.gradients.latest_norm_on_device();
  const at::Tensor is_bad = ~(loss.isfinite() & norm.isfinite());
  StepHealth health{number, data.loss, ops::Reading(norm)};
  if (run.scaler) {
    data.logged["loss_scale"] = health.loss_scale = ops::Reading(run.scaler->scale());
    run.scaler->update(loss, norm);
  }
  if (run.reads_late()) {
    update_weights(run, lr_factor, is_bad, backup);
    run.settle();
    run.unjudged = health;
    return Verdict::Apply;
  }
  const Verdict verdict = judge(health, run.setup.recovery, run.recovery, can_roll_back);
  if (verdict == Verdict::Apply) {
    update_weights(run, lr_factor, is_bad, backup);
  } else {
    backup.restore();
  }
  return verdict;
}

}  // namespace tactus::detail
