#include "train/step/placement.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <format>
#include <functional>
#include <map>
#include <set>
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

/// Gives parameters this process's part of their values, on a device. What is lazy goes there a
/// few rows at a time.
class WeightMover {
 public:
  WeightMover(const TensorMap& parameters, const Partition& partition, c10::Device device)
      : partition_(partition), device_(device) {
    for (const auto& [name, parameter] : parameters) names_[parameter.unsafeGetTensorImpl()] = name;
  }

  void move(const at::Tensor& parameter, at::ScalarType type) const {
    const std::string& name = name_of(parameter);
    if (is_lazy(parameter) || partition_.divides(name)) {
      fill(parameter,
           at::empty(partition_.shape_of(name, parameter), at::device(device_).dtype(type)));
    } else if (parameter.scalar_type() != type) {
      parameter.set_data(parameter.detach().to(device_, type));
    }
  }

  void move(const MatrixStack& stack, at::ScalarType type) const {
    // Under tensor parallelism their parts may differ in width.
    std::vector<Shape> shapes;
    Shape sizes;
    for (const at::Tensor& parameter : stack.parameters) {
      Shape& shape = shapes.emplace_back(partition_.shape_of(name_of(parameter), parameter));
      if (stack.is_transposed) std::ranges::reverse(shape);
      sizes.push_back(c10::multiply_integers(shape));
    }
    const std::vector<at::Tensor> blocks =
        at::empty({c10::sum_integers(sizes)}, at::device(device_).dtype(type))
            .split_with_sizes(sizes);
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const at::Tensor rows = blocks[i].view(shapes[i]);
      fill(stack.parameters[i], stack.is_transposed ? rows.t() : rows);
    }
  }

  const std::string& name_of(const at::Tensor& parameter) const {
    return names_.at(parameter.unsafeGetTensorImpl());
  }

 private:
  void fill(const at::Tensor& parameter, const at::Tensor& part) const {
    partition_.copy_into(name_of(parameter), part, parameter);
    replace_data(parameter, part);
  }

  std::map<const void*, std::string> names_;
  const Partition& partition_;
  c10::Device device_;
};

using TypeChoice = std::function<at::ScalarType(const std::string&, const at::Tensor&)>;

// It leaves those that Module::to() can move.
void move_parameters(const TensorMap& parameters, const Partition& partition,
                     const std::vector<MatrixStack>& stacks, c10::Device device,
                     const TypeChoice& type_of) {
  const WeightMover mover(parameters, partition, device);
  std::set<const void*> stacked;
  for (const MatrixStack& stack : stacks) {
    mover.move(stack, type_of(mover.name_of(stack.parameters[0]), stack.parameters[0]));
    for (const at::Tensor& each : stack.parameters) stacked.insert(each.unsafeGetTensorImpl());
  }
  for (const auto& [name, parameter] : parameters) {
    if (!stacked.contains(parameter.unsafeGetTensorImpl())) {
      mover.move(parameter, type_of(name, parameter));
    }
  }
}

class Placer {
 public:
  explicit Placer(RunContext& run)
      : data_(run.data),
        run_options_(run.setup.run),
        options_(run.setup.distributed),
        shardable_(dynamic_cast<Shardable*>(data_.model.get())),
        parameters_(data_.model->unique_parameters()),
        without_base_(without_base(*data_.model, parameters_)),
        bucket_bytes_(static_cast<std::int64_t>(options_.bucket_mib * (1 << 20))) {
    check_untouched(parameters_);
    const auto tensor_parallel = std::make_shared<TensorParallel>(data_.mesh);
    if (tensor_parallel->size() > 1) shardable_->split(tensor_parallel);
    parts_ = {data_.mesh, tensor_parallel, tensor_parallel->partition_of(parameters_)};
    if (run.setup.has_training_data()) {
      parts_.trained = in_order_of_use(*data_.model, without_base_);
    }
  }

  std::shared_ptr<Parallelism> place() {
    const bool shares_data = data_.mesh.data->size() > 1;
    if (shares_data && options_.zero_stage == 3) return shard_fully();
    move_parameters(parameters_, parts_.partition, stacks(), data_.device,
                    std::bind_front(&Placer::type_of, this));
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
  // Trained matrices in bf16 are multiplied as they are held, so they too gain by being adjacent.
  std::vector<MatrixStack> stacks() const {
    if (shardable_ == nullptr) return {};
    constexpr std::int64_t kAlignedWidth = 8;
    std::vector<MatrixStack> all = shardable_->frozen_stacks();
    std::int64_t previous_width = 0;
    for (const auto& [name, matrix] : parts_.trained) {
      if (matrix.dim() != 2 || !matrix.requires_grad() || type_of(name, matrix) != at::kBFloat16) {
        continue;
      }
      const std::int64_t width = parts_.partition.shape_of(name, matrix)[1];
      if (width == 0 || width % kAlignedWidth != 0) continue;
      if (std::exchange(previous_width, width) != width) all.emplace_back();
      all.back().parameters.push_back(matrix);
    }
    return all;
  }

  at::ScalarType type_of(const std::string& name, const at::Tensor& parameter) const {
    return without_base_.contains(name) ? held_type(run_options_, parameter)
                                        : parameter.scalar_type();
  }

  void move_the_rest() const {
    if (!data_.device.is_cpu()) data_.model->to(data_.device);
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
        units_of(shardable_->fetch_blocks_with([link](std::size_t block, const at::Tensor& matrix) {
          const std::shared_ptr<FullSharding> sharding = link->lock();
          if (!sharding) throw Error("a sharded model cannot run without its Trainer");
          return sharding->fetch(block, matrix);
        }));

    TensorMap wholes;
    for (const auto& [name, parameter] : parameters_) {
      const at::ScalarType type = type_of(name, parameter);
      wholes[name] = parameter.tensor_data();
      if (type != parameter.scalar_type()) wholes[name] = lazily_as(wholes[name], type);
      replace_data(parameter, at::empty(parts_.partition.shape_of(name, parameter),
                                        at::device(at::kMeta).dtype(type)));
    }
    const auto sharding =
        std::make_shared<FullSharding>(parts_, units, bucket_bytes_, data_.precision);
    *link = sharding;
    for (const auto& [name, parameter] : parameters_) {
      replace_data(parameter, sharding->weights().part_of(name, std::exchange(wholes[name], {}),
                                                          data_.device));
    }
    move_the_rest();
    return sharding;
  }

  StateData& data_;
  const RunOptions& run_options_;
  const DistributedOptions& options_;
  /// Not null where the layout needs it.
  Shardable* shardable_;
  TensorMap parameters_, without_base_;
  std::int64_t bucket_bytes_;
  Parallelism::Parts parts_;
};

// Each process reads an adapter's base itself, and their checksums agree. Of a sharded model, it
// also reads or draws its own part of what is lazy.
void copy_weights_from_first(const StateData& data) {
  TensorMap weights = without_base(*data.model, data.model->weights());
  std::erase_if(weights, [](const auto& entry) { return is_lazy(entry.second); });
  copy_from_first(*data.group, weights, data.device);
}

// `check` can do without the values, and a model that is to be sharded may not fit one process.
bool is_to_have_memory(const RunContext& run) {
  const RecipeRecord& recipe = run.setup.recipe;
  if (!recipe.check_only) return true;
  if (recipe.may_allocate) return recipe.may_allocate(*run.data.model);
  return run.data.group->size() > 1 || !run.setup.distributed.shards_model();
}

void make_processes_alike(RunContext& run) {
  check_processes_match(run);
  if (run.setup.distributed.shards_model()) copy_weights_from_first(run.data);
  if (!run.data.mesh.data->is_first()) restore_generators(run, {});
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

at::ScalarType held_type(const RunOptions& run, const at::Tensor& parameter) {
  const bool narrows = run.weight_precision == WeightPrecision::Bf16 && parameter.dim() >= 2 &&
                       parameter.scalar_type() == at::kFloat;
  return narrows ? at::kBFloat16 : parameter.scalar_type();
}

void place_whole(Model& model, const std::vector<MatrixStack>& stacks, c10::Device device) {
  move_parameters(
      model.unique_parameters(), Partition(), stacks, device,
      [](const std::string& /*name*/, const at::Tensor& each) { return each.scalar_type(); });
  if (!device.is_cpu()) model.to(device);
}

void place_model(RunContext& run) {
  StateData& data = run.data;
  if (data.group->size() > 1) make_processes_alike(run);
  const TensorMap trained = without_base(*data.model, data.model->unique_parameters());
  if (!is_to_have_memory(run)) {
    check_untouched(data.model->unique_parameters());
    // So that the optimizer's state gets none either.
    for (const auto& [name, parameter] : trained) {
      if (!parameter.is_meta()) {
        replace_data(parameter, lazily_as(parameter, parameter.scalar_type()));
      }
    }
    data.model_state.place(std::make_shared<Parallelism>(Parallelism::Parts{
                               .trained = in_order_of_use(*data.model, trained)}),
                           Gradients(TensorMap()));
    return;
  }
  const std::shared_ptr<Parallelism> parallelism = Placer(run).place();
  if (!run.setup.distributed.shards_model()) copy_weights_from_first(data);
  const auto sum = [group = data.mesh.data](const at::Tensor& squares) {
    group->sum(squares, ProcessGroup::kEveryone)();
  };
  data.model_state.place(parallelism, parallelism->sends_gradients_to_owners()
                                          ? Gradients(trained, sum)
                                          : Gradients(trained, *parallelism));
}

}  // namespace tactus::detail
