#include "tactus/train/replication.h"

#include <ATen/ATen.h>

#include <format>

#include "tactus/config/layering.h"
#include "tactus/config/toml.h"
#include "tactus/core/json.h"
#include "tactus/core/strings.h"
#include "tactus/ops/generator.h"
#include "tactus/ops/gpu.h"
#include "tactus/ops/routing.h"

namespace tactus::detail {
namespace {

std::vector<NamedParameter> in_order_of_use(const Model& model) {
  const TensorMap unique = model.unique_parameters();
  std::vector<NamedParameter> parameters;
  for (const auto& each : model.named_parameters()) {
    if (unique.contains(each.key())) parameters.push_back({each.key(), each.value()});
  }
  return parameters;
}

std::map<std::string, c10::Device> generators_of(const Run& run) {
  const int rank = run.data.group->rank();
  const std::string suffix = rank == 0 ? "" : std::format("/rank-{}", rank);
  std::map<std::string, c10::Device> generators = {{"generator/cpu" + suffix, c10::kCPU}};
  if (run.data.device.is_cuda()) generators.emplace("generator/cuda" + suffix, run.data.device);
  return generators;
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

void replicate(Run& run) {
  StateData& data = run.data;
  if (data.device.is_cuda()) data.model->to(data.device);
  TensorMap parameters = data.model->unique_parameters();
  data.gradients = Gradients(parameters);
  if (data.group->size() > 1) {
    check_alike(run);
    copy_from_first(*data.group, data.model->weights());
    if (!data.group->is_first()) restore_generators(run, {});
  }
  if (!run.setup.train_data) return;

  if (data.group->size() > 1) {
    const DistributedOptions& options = run.setup.distributed;
    run.replicas = std::make_unique<Replicas>(
        data.group, in_order_of_use(*data.model), static_cast<int>(options.zero_stage),
        static_cast<std::int64_t>(options.bucket_mib * (1 << 20)));
    if (run.replicas->shards_gradients()) {
      data.gradients = Gradients(parameters, [group = data.group](const at::Tensor& squares) {
        group->sum(squares, ProcessGroup::kEveryone)();
      });
    }
    // Another's parameter keeps its name, for the optimizer's patterns, but has no elements.
    for (auto& [name, parameter] : parameters) {
      if (!run.replicas->updates(name)) parameter = at::empty({0}, parameter.options());
    }
  }
  data.optimizer->attach(parameters);
  const bool can_here = ops::is_gpu(data.device) && data.optimizer->can_step_on_device() &&
                        ops::is_gpu_route_enabled(ops::Operation::OptimizerStep);
  // All or none, since it decides whether a bad step shares its updates.
  run.steps_on_device = data.group->sum_numbers({can_here ? 0.0 : 1.0}).at(0) == 0;
}

void check_alike(const Run& run) {
  ProcessGroup& group = *run.data.group;
  if (group.size() == 1) return;
  const TrainerSetup& setup = run.setup;
  nlohmann::json own = {
      {"data or vocabulary", run.fingerprints},
      {"seed", setup.run.seed},
      {"kind of device", run.data.device.is_cuda()},
      {"precision", run.data.precision},
      {"train.batch_size", setup.train.batch_size.count},
      {"train.max_duration", setup.train.max_duration.to_string()},
      {"[distributed]",
       {setup.distributed.zero_stage, setup.distributed.reduce, setup.distributed.bucket_mib}},
      {"checkpoint to start from; all must see the same run.dir", run.data.progress.now.batch}};
  for (const auto& [name, weight] : run.data.model->weights()) {
    own["model"][name] = weight.sizes().vec();
  }

  for (const auto& [key, value] : flattened(parse_toml(setup.recipe.text, kRecipeFile))) {
    // Paths and hardware may differ between hosts, and the fingerprints cover the data.
    const bool is_local = matches_any({"run.*", "log.*", "*.files", "*.folder", "*.from", "*.vocab",
                                       "train.loader_threads", "train.memory_budget_gib"},
                                      key);
    if (!is_local) own["recipe's " + key] = value;
  }

  const std::vector<std::string> all = group.gather(json_line(own));
  const nlohmann::json first = nlohmann::json::parse(all[0]);
  for (int rank = 1; rank < group.size(); ++rank) {
    const nlohmann::json other = nlohmann::json::parse(all[rank]);
    for (const auto& [what, value] : first.items()) {
      if (other.contains(what) && other[what] == value) continue;
      throw InputError(std::format("rank {} differs from rank 0 in its {}", rank, what));
    }
  }
}

TensorMap own_optimizer_state(const Run& run, TensorMap state) {
  if (!run.replicas) return state;
  for (const auto& [name, parameter] : run.data.model->unique_parameters()) {
    if (run.replicas->updates(name)) continue;
    std::erase_if(state, [prefix = name + "."](const auto& entry) {
      return entry.first.starts_with(prefix);
    });
  }
  return state;
}

TensorMap generator_states(const Run& run) {
  TensorMap states;
  for (const auto& [name, device] : generators_of(run)) states[name] = ops::generator_state(device);
  return states;
}

void restore_generators(const Run& run, const TensorMap& saved) {
  const RandomKey stream =
      RandomKey(run.setup.run.seed)[2][run.data.progress.now.batch][run.data.group->rank()];
  for (const auto& [name, device] : generators_of(run)) {
    if (saved.contains(name)) {
      ops::set_generator_state(device, saved.at(name));
    } else {
      ops::seed_generator(device, stream.bits());
    }
  }
}

}  // namespace tactus::detail
