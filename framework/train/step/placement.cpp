#include "train/step/placement.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <utility>

#include "distributed/full_sharding.h"
#include "distributed/replicas.h"
#include "tactus/train/shardable.h"
#include "tactus/train/supports_lora.h"
#include "train/saving/generators.h"
#include "train/setup/process_checks.h"
#include "weights/lazy_tensor.h"

namespace tactus::detail {
namespace {

std::vector<NamedParameter> in_order_of_use(const Model& model, const TensorMap& wanted) {
  std::vector<NamedParameter> parameters;
  for (const auto& each : model.named_parameters()) {
    if (wanted.contains(each.key())) parameters.push_back({each.key(), each.value()});
  }
  return parameters;
}

// On the meta device such a change is no error, and is lost.
void check_untouched(const TensorMap& parameters) {
  for (const auto& [name, parameter] : parameters) {
    if (!parameter.is_meta() || (is_lazy(parameter) && parameter._version() == 0)) continue;
    throw InputError(std::format(
        "{} was changed before it had any memory, which a sharded model gets after INIT; change "
        "this process's part at BEFORE_LOAD",
        name));
  }
}

class Placer {
 public:
  explicit Placer(RunContext& run)
      : data_(run.data),
        options_(run.setup.distributed),
        shardable_(dynamic_cast<Shardable*>(data_.model.get())),
        parameters_(data_.model->unique_parameters()),
        bucket_bytes_(static_cast<std::int64_t>(options_.bucket_mib * (1 << 20))) {
    check_untouched(parameters_);
    const auto tensor_parallel = std::make_shared<TensorParallel>(data_.mesh);
    if (tensor_parallel->size() > 1) shardable_->split(tensor_parallel);
    parts_ = {data_.mesh, tensor_parallel, tensor_parallel->partition_of(parameters_)};
    if (run.setup.has_training_data()) {
      parts_.trained = in_order_of_use(*data_.model, without_base(*data_.model, parameters_));
    }
  }

  std::shared_ptr<Parallelism> place() {
    const bool shares_data = data_.mesh.data->size() > 1;
    if (shares_data && options_.zero_stage == 3) return shard_fully();
    for (const auto& [name, parameter] : parameters_) {
      if (is_lazy(parameter) || parts_.partition.divides(name)) {
        replace_data(parameter, parts_.partition.part_of(name, parameter, data_.device));
      }
    }
    move_the_rest();
    if (!shares_data || parts_.trained.empty()) return std::make_shared<Parallelism>(parts_);
    const Sharing sharing =
        data_.optimizer->can_update_parts() ? Sharing::ByRows : Sharing::ByOwner;
    return std::make_shared<Replicas>(
        parts_, Replicas::Options{.sharing = options_.zero_stage > 0 ? sharing : Sharing::None,
                                  .shares_gradients = options_.zero_stage == 2,
                                  .sends_each_pass = options_.reduce == Reduction::EachMicrobatch,
                                  .bucket_bytes = bucket_bytes_});
  }

 private:
  void move_the_rest() const {
    if (data_.device.is_cuda()) data_.model->to(data_.device);
  }

  FullSharding::Units units_of(const std::vector<std::vector<at::Tensor>>& blocks) const {
    std::map<const void*, std::size_t> block_of;
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      for (const at::Tensor& matrix : blocks[block]) block_of[matrix.unsafeGetTensorImpl()] = block;
    }
    FullSharding::Units units;
    units.blocks.resize(blocks.size());
    for (const NamedParameter& each : in_order_of_use(*data_.model, parameters_)) {
      const auto found = block_of.find(each.tensor.unsafeGetTensorImpl());
      (found != block_of.end() ? units.blocks[found->second] : units.rest).push_back(each);
    }
    return units;
  }

  std::shared_ptr<Parallelism> shard_fully() {
    // The model may outlive its Trainer.
    const auto link = std::make_shared<std::weak_ptr<FullSharding>>();
    const FullSharding::Units units =
        units_of(shardable_->fetch_blocks_with([link](std::size_t block) {
          const std::shared_ptr<FullSharding> sharding = link->lock();
          if (!sharding) throw Error("a sharded model cannot run without its Trainer");
          sharding->fetch(block);
        }));

    TensorMap wholes;
    for (const auto& [name, parameter] : parameters_) {
      wholes[name] = parameter.tensor_data();
      replace_data(parameter, at::empty(parts_.partition.shape_of(name, parameter),
                                        parameter.options().device(at::kMeta)));
    }
    const auto sharding = std::make_shared<FullSharding>(parts_, units, bucket_bytes_);
    *link = sharding;
    for (const auto& [name, parameter] : parameters_) {
      replace_data(parameter, sharding->weights().part_of(name, std::exchange(wholes[name], {}),
                                                          data_.device));
    }
    move_the_rest();
    return sharding;
  }

  StateData& data_;
  const DistributedOptions& options_;
  /// Not null where the layout needs it.
  Shardable* shardable_;
  TensorMap parameters_;
  std::int64_t bucket_bytes_;
  Parallelism::Parts parts_;
};

void make_processes_alike(RunContext& run) {
  const StateData& data = run.data;
  check_processes_match(run);
  // Each process reads an adapter's base itself, and their checksums agree. It also reads or draws
  // its own part of what is lazy.
  TensorMap weights = without_base(*data.model, data.model->weights());
  std::erase_if(weights, [](const auto& entry) { return is_lazy(entry.second); });
  copy_from_first(*data.group, weights, data.device);
  if (!data.mesh.data->is_first()) restore_generators(run, {});
}

}  // namespace

void copy_from_first(ProcessGroup& group, const TensorMap& tensors, c10::Device through) {
  if (group.size() == 1) return;
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor packed = tensor.detach().to(through).contiguous();
    group.broadcast(packed, 0)();
    tensor.detach().copy_(packed);
  }
}

void place_model(RunContext& run) {
  StateData& data = run.data;
  if (data.group->size() > 1) make_processes_alike(run);
  const TensorMap trained = without_base(*data.model, data.model->unique_parameters());
  // `check` has no use for the values, and a model that is to be sharded may not fit.
  if (run.setup.recipe.check_only && data.group->size() == 1 &&
      run.setup.distributed.shards_model()) {
    check_untouched(data.model->unique_parameters());
    data.model_state.place(std::make_shared<Parallelism>(Parallelism::Parts{
                               .trained = in_order_of_use(*data.model, trained)}),
                           Gradients(TensorMap()));
    return;
  }
  const std::shared_ptr<Parallelism> parallelism = Placer(run).place();
  const auto sum = [group = data.mesh.data](const at::Tensor& squares) {
    group->sum(squares, ProcessGroup::kEveryone)();
  };
  data.model_state.place(parallelism, parallelism->sends_gradients_to_owners()
                                          ? Gradients(trained, sum)
                                          : Gradients(trained, *parallelism));
}

}  // namespace tactus::detail
