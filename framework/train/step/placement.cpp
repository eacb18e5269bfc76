// How a Stepper shares the model and the optimizer among processes.
#include <ATen/ATen.h>

#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/ops/gpu.h"
#include "tactus/ops/routing.h"
#include "tactus/train/saving/generators.h"
#include "tactus/train/setup/process_checks.h"
#include "tactus/train/step/stepper.h"
#include "tactus/train/supports_lora.h"

namespace tactus::detail {
namespace {

std::vector<NamedParameter> in_order_of_use(const Model& model, const TensorMap& wanted) {
  std::vector<NamedParameter> parameters;
  for (const auto& each : model.named_parameters()) {
    if (wanted.contains(each.key())) parameters.push_back({each.key(), each.value()});
  }
  return parameters;
}

void log_adapter_size(const TensorMap& parameters) {
  std::int64_t count = 0;
  for (const auto& [name, parameter] : parameters) count += parameter.numel();
  log::info("Training only an adapter, of {} parameters", with_commas(count));
}

}  // namespace

void copy_from_first(ProcessGroup& group, const TensorMap& tensors) {
  if (group.size() == 1) return;
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor packed = tensor.detach().contiguous();
    group.broadcast(packed, 0)();
    tensor.detach().copy_(packed);
  }
}

void Stepper::place_model() {
  StateData& data = run_.data;
  if (data.device.is_cuda()) data.model->to(data.device);
  TensorMap parameters = without_base(*data.model, data.model->unique_parameters());
  data.gradients = Gradients(parameters);
  if (data.group->size() > 1) {
    check_processes_match(run_);
    // Each process has read an adapter's base itself, and their checksums agree.
    copy_from_first(*data.group, without_base(*data.model, data.model->weights()));
    if (!data.group->is_first()) restore_generators(run_, {});
  }
  if (!run_.setup.train_data) return;
  if (adapter_of(*data.model) != nullptr) log_adapter_size(parameters);
  attach_optimizer(std::move(parameters));
}

void Stepper::attach_optimizer(TensorMap parameters) {
  StateData& data = run_.data;
  if (data.group->size() > 1) {
    const DistributedOptions& options = run_.setup.distributed;
    replicas_ = std::make_unique<Replicas>(
        data.group, in_order_of_use(*data.model, parameters), static_cast<int>(options.zero_stage),
        static_cast<std::int64_t>(options.bucket_mib * (1 << 20)));
    if (replicas_->shards_gradients()) {
      data.gradients = Gradients(parameters, [group = data.group](const at::Tensor& squares) {
        group->sum(squares, ProcessGroup::kEveryone)();
      });
    }
    // Another's parameter keeps its name, for the optimizer's patterns, but has no elements.
    for (auto& [name, parameter] : parameters) {
      if (!replicas_->updates(name)) parameter = at::empty({0}, parameter.options());
    }
  }
  data.optimizer->attach(parameters);
  const bool can_here = ops::is_gpu(data.device) && data.optimizer->can_step_on_device() &&
                        ops::is_gpu_route_enabled(ops::Operation::OptimizerStep);
  // All or none, since it decides whether a bad step shares its updates.
  steps_on_device_ = data.group->sum_numbers({can_here ? 0.0 : 1.0}).at(0) == 0;
  if (reads_late()) run_.engine.records().defer_steps([this] { check_pending_step(); });
}

TensorMap Stepper::own_optimizer_state(TensorMap state) const {
  if (!replicas_) return state;
  for (const auto& [name, parameter] : run_.data.model->unique_parameters()) {
    if (replicas_->updates(name)) continue;
    std::erase_if(state, [prefix = name + "."](const auto& entry) {
      return entry.first.starts_with(prefix);
    });
  }
  return state;
}

}  // namespace tactus::detail
