#include "train/step/stepper.h"

#include <ATen/ATen.h>

#include <limits>

#include "core/strings.h"
#include "ops/gpu.h"
#include "ops/routing.h"
#include "tactus/core/log.h"
#include "tactus/train/supports_lora.h"
#include "train/setup/batching.h"
#include "train/step/placement.h"
#include "train/step/tally.h"
#include "train/step/turn_scope.h"

namespace tactus::detail {
namespace {

void log_adapter_size(const StateData& data) {
  std::int64_t count = 0;
  const TensorMap adapter = without_base(*data.model, data.model->unique_parameters());
  for (const auto& [name, whole] : data.parallelism().weights().whole_shapes(adapter)) {
    count += whole.numel();
  }
  log::info("Training only an adapter, of {} parameters", with_commas(count));
}

// A model may bring such parameters itself, whatever run.weight_precision is.
void warn_of_lost_updates(const Optimizer& optimizer, const TensorMap& parameters) {
  if (optimizer.can_update_bf16()) return;
  std::vector<std::string> names;
  for (const auto& [name, parameter] : parameters) {
    if (parameter.requires_grad() && parameter.scalar_type() == at::kBFloat16) {
      names.push_back(name);
    }
  }
  if (names.empty()) return;
  log::warning(
      "this optimizer does not round stochastically, so small updates of the parameters in bf16 "
      "are lost: {}; keep them in fp32, or use a bundled optimizer",
      brief_list(names));
}

// LibTorch's norms, Tactus's and a user's have no base in common, but their types are named alike.
std::set<std::string> norm_parameters_of(const Model& model) {
  const auto is_norm = [](const torch::nn::Module& module) {
    std::string_view type = module.name();
    if (type.ends_with("Impl")) type.remove_suffix(4);
    return type.ends_with("Norm") || matches("*Norm[123]d", std::string(type));
  };
  std::set<std::string> names;
  for (const auto& module : model.named_modules("", /*include_self=*/false)) {
    if (!is_norm(*module.value())) continue;
    for (const auto& parameter : module.value()->named_parameters(/*recurse=*/false)) {
      names.insert(module.key() + "." + parameter.key());
    }
  }
  return names;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecoveryState, skips_in_a_row, good_steps, average_loss,
                                   rollbacks)

// A forward pass changes buffers, such as running means, before it is known to be bad.
class Stepper::BufferBackup {
 public:
  explicit BufferBackup(const TensorMap& buffers) : buffers_(buffers) {
    for (const auto& [name, buffer] : buffers_) before_[name] = buffer.detach().clone();
  }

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

Stepper::Stepper(RunContext& run)
    : run_(run), microbatching_(run.setup.train, run.data.device, run.data.group->placement()) {
  if (run.data.precision == Precision::Fp16) {
    scaler_ = std::make_unique<LossScaler>(run.setup.loss_scaler, run.data.device);
  }
}

void Stepper::attach_optimizer() {
  const StateData& data = run_.data;
  if (adapter_of(*data.model) != nullptr) log_adapter_size(data);
  if (data.optimizer->can_update_parts()) {
    data.optimizer->set_partition(data.parallelism().updates());
  }
  const TensorMap parameters = data.parallelism().tensors_to_update();
  data.optimizer->attach(parameters);
  warn_of_lost_updates(*data.optimizer, parameters);
  alternating_ = dynamic_cast<AlternatingOptimizer*>(data.optimizer.get());
  if (alternating_ != nullptr) {
    idle_parameters_ = idle_parameters(*alternating_, data.model->unique_parameters());
    for (const Turn& turn : alternating_->turns()) {
      state_checks_.try_emplace(turn.name, *turn.optimizer, parameters);
    }
  } else {
    state_checks_.try_emplace("", *data.optimizer, parameters);
  }
  data.optimizer->set_norms(norm_parameters_of(*data.model));
  const bool can_here = ops::is_gpu(data.device) && data.optimizer->can_step_on_device() &&
                        ops::is_gpu_route_enabled(ops::Operation::OptimizerStep);
  // All or none, since it decides whether a bad step shares its updates.
  steps_on_device_ = data.group->sum_numbers({can_here ? 0.0 : 1.0}).at(0) == 0;
  if (reads_late()) run_.engine.records().defer_steps([this] { check_pending_step(); });
}

TensorMap Stepper::own_optimizer_state(TensorMap state) const {
  for (const auto& [name, parameter] : run_.data.model->unique_parameters()) {
    if (!run_.data.parallelism().leaves_to_another(name)) continue;
    std::erase_if(state, [prefix = name + "."](const auto& entry) {
      return entry.first.starts_with(prefix);
    });
  }
  return state;
}

std::string Stepper::turn_after(std::int64_t batches) const {
  return alternating_ != nullptr ? alternating_->turn_after(batches).name : "";
}

void Stepper::choose_rate() {
  StateData& data = run_.data;
  if (alternating_ != nullptr) alternating_->begin_turn_after(data.clock.now().batch);
  data.pass.batch.turn = turn_after(data.clock.now().batch);
  data.step.set_rate(data.optimizer->learning_rate(), run_.lr_factor());
}

StepResult Stepper::step(const std::function<bool()>& can_roll_back) {
  StateData& data = run_.data;
  data.model_state.gradients().clear();
  data.step.set_loss(std::numeric_limits<double>::quiet_NaN());
  if (recovery_.leaves_out(data.clock.now().batch + 1)) {
    run_.engine.records().flush();
    LossTotal none(data.device);
    data.step.count_skip();
    return {StepAction::Skip, tally_batch(run_, {.tokens = data.pass.batch.tokens()}, none).tokens};
  }

  data.model_state.renew_holds();
  const BufferBackup backup(buffers_);
  run_.emit(Event::BEFORE_TRAIN_BATCH);
  const auto [total, tokens] = take_gradients(backup);
  const StepAction action = conclude(total, backup, can_roll_back);
  if (action == StepAction::Skip) data.step.count_skip();
  return {action, tokens};
}

BatchResult Stepper::take_gradients(const BufferBackup& backup) {
  // Again, since an algorithm may have replaced the batch.
  run_.data.pass.batch.turn = turn_after(run_.data.clock.now().batch);
  const TurnScope turn(idle_parameters_[run_.data.pass.batch.turn]);
  return accumulate_gradients(
      {run_, microbatching_, strays_, scaler_.get(), [&] { backup.restore(); }});
}

void Stepper::log_losses(const LossTotal& total) {
  StateData& data = run_.data;
  const std::string turn = turn_after(data.clock.now().batch);
  if (!turn.empty()) data.logged.add(loss_of_turn(turn), data.step.loss());
  const std::vector<std::string> terms = data.model->loss_names();
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const at::Tensor mean = total.mean_of(i);
    // A term without weight is another turn's.
    if (turn.empty() || total.weight_of(i) != 0) data.logged.add(terms[i], ops::Reading(mean));
  }
  for (const auto& [name, mean] : total.mean_figures()) data.logged.add(name, ops::Reading(mean));
}

StepAction Stepper::judge(const StepHealth& health, const std::function<bool()>& can_roll_back) {
  const RecoveryOptions& options = run_.setup.recovery;
  if (alternating_ == nullptr) return check_step(health, options, recovery_, can_roll_back);
  RecoveryState& own = recovery_of_turns_[turn_after(health.batch - 1)];
  own.rollbacks = recovery_.rollbacks;  // those are the whole run's
  const StepAction action = check_step(health, options, own, can_roll_back);
  recovery_.rollbacks = std::exchange(own.rollbacks, {});
  return action;
}

StepAction Stepper::conclude(const LossTotal& total, const BufferBackup& backup,
                             const std::function<bool()>& can_roll_back) {
  StateData& data = run_.data;
  const std::int64_t number = data.clock.now().batch + 1;
  const at::Tensor loss = total.mean();
  data.step.set_loss(ops::Reading(loss));
  log_losses(total);
  finalize_gradients();
  run_.emit(Event::AFTER_TRAIN_BATCH);
  if (!total.has_weight()) {
    log::debug("batch {} has nothing to learn from; skipping the step", number);
    run_.engine.records().flush();
    return StepAction::Skip;
  }

  const at::Tensor norm = data.model_state.gradients().latest_norm_on_device();
  const at::Tensor is_bad = ~(loss.isfinite() & norm.isfinite());
  StepHealth health{number, data.step.loss(), ops::Reading(norm)};
  if (scaler_) {
    health.loss_scale = ops::Reading(scaler_->scale());
    data.logged.add("loss_scale", health.loss_scale);
    scaler_->update(loss, norm);
  }
  if (reads_late()) {
    update_weights(is_bad, backup);
    run_.engine.records().flush();
    unread_ = health;
    return StepAction::Apply;
  }
  const StepAction action = judge(health, can_roll_back);
  if (action == StepAction::Apply) {
    update_weights(is_bad, backup);
  } else {
    backup.restore();
  }
  return action;
}

void Stepper::finalize_gradients() {
  Gradients& gradients = run_.data.model_state.gradients();
  if (!scaler_) {
    gradients.measure_shares();
    return;
  }
  // Not deferred, so that grad() means the same in every precision.
  gradients.scale_by(scaler_->scale().reciprocal());
  gradients.edit_elements([](const at::Tensor&) {});
}

// `is_bad` is only true on the device's word, when the host has not looked.
void Stepper::update_weights(const at::Tensor& is_bad, const BufferBackup& backup) {
  StateData& data = run_.data;
  const double lr_factor = data.step.lr_factor();
  data.optimizer->set_rounding_key(
      RandomKey(run_.setup.run.seed)[kUpdateRoundingStream][data.clock.now().batch]);
  data.parallelism().update([&] {
    if (steps_on_device_) {
      data.optimizer->step_on_device(
          lr_factor, data.model_state.gradients().pending_scale_on_device(), is_bad);
      data.model_state.gradients().forget_scale();
      backup.restore_if(is_bad);
    } else {
      data.optimizer->step(lr_factor, data.model_state.gradients().pending_scale());
    }
    if (!data.run_dir.empty()) state_checks_.at(turn_after(data.clock.now().batch)).after_step();
  });
  copy_from_first(*data.group, buffers_, data.device);
}

void Stepper::check_pending_step() {
  const std::optional<StepHealth> health = std::exchange(unread_, {});
  if (health && judge(*health, [] { return false; }) != StepAction::Apply) {
    run_.data.step.count_skip();
  }
}

nlohmann::json Stepper::to_json() const {
  const std::optional<std::int64_t> found = microbatching_.found_size();
  nlohmann::json saved = {{"microbatch_size", found ? nlohmann::json(*found) : nlohmann::json()},
                          {"recovery", recovery_},
                          {"knows_norms", knows_norms_},
                          {"loss_scaler", scaler_ ? scaler_->to_json() : nlohmann::json()}};
  if (microbatching_.has_forced_recomputation()) saved["recomputes"] = true;
  if (alternating_ != nullptr) saved["recovery_of_turns"] = recovery_of_turns_;
  return saved;
}

void Stepper::load(const nlohmann::json& saved) {
  saved.at("recovery").get_to(recovery_);
  saved.value("recovery_of_turns", nlohmann::json::object()).get_to(recovery_of_turns_);
  knows_norms_ = knows_norms_ && saved.value("knows_norms", false);
  if (!knows_norms_) run_.data.optimizer->set_norms({});
  if (scaler_ && !saved.at("loss_scaler").is_null()) scaler_->load(saved.at("loss_scaler"));
  microbatching_.set_forced_recomputation(saved.value("recomputes", false));
  const nlohmann::json found = saved.value("microbatch_size", nlohmann::json());
  microbatching_.set_found_size(found.is_null() ? std::nullopt
                                                : std::optional(found.get<std::int64_t>()));
}

}  // namespace tactus::detail
