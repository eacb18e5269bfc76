#include "train/memory/memory_estimate.h"

#include <algorithm>
#include <utility>

#include "tactus/train/model.h"
#include "tactus/train/model_features.h"
#include "train/step/microbatching.h"
#include "train/step/placement.h"

namespace tactus::detail {
namespace {

double bytes_of_batch(const Batch& batch) {
  double bytes = 0;
  for (const TensorMap* tensors : {&batch.per_token, &batch.per_sample}) {
    for (const auto& [name, tensor] : *tensors) bytes += static_cast<double>(tensor.nbytes());
  }
  return bytes;
}

class MemoryEstimator {
 public:
  MemoryEstimator(const TrainerSetup& setup, const MemoryAssumptions& assumptions,
                  LargestMicrobatch& microbatches)
      : setup_(setup),
        assumptions_(assumptions),
        machine_(assumptions.machine),
        microbatches_(microbatches),
        model_(setup),
        splits_(setup.distributed.tensor_parallel.value_or(1)),
        replicas_(machine_.processes / static_cast<int>(splits_)),
        stage_(replicas_ > 1 ? setup.distributed.zero_stage : 0),
        precision_(setup.run.precision == Precision::Auto ? machine_.fastest
                                                          : setup.run.precision) {}

  /// Does as Microbatching would.
  MemoryEstimate settle() const {
    const std::optional<std::int64_t> given = setup_.train.microbatch_size.samples;
    MemoryEstimate estimate = with(given, assumptions_.recomputes);
    if (given || splits_ > 1 || !estimate.activations) return estimate;

    const bool may_split = std::ranges::none_of(
        setup_.model->modules(), [](const auto& module) { return is_batch_norm(*module); });
    std::optional<std::int64_t> size;
    while (runs_out(estimate) && may_split && estimate.samples > 1) {
      size = (estimate.samples + 1) / 2;
      estimate = with(size, assumptions_.recomputes);
    }
    if (!runs_out(estimate)) return estimate;
    MemoryEstimate recomputed = with(size, /*recomputes=*/true);
    recomputed.forces_recomputation = recomputed.activations < estimate.activations;
    return recomputed;
  }

 private:
  // The CPU notices only its budget.
  bool runs_out(const MemoryEstimate& estimate) const {
    return machine_.has_gpus ? estimate.peak > estimate.available : estimate.exceeds_budget;
  }

  /// Of what tensor parallelism splits, and ZeRO shares out from this stage on.
  double share(double bytes, std::int64_t from_stage = 4) const {
    return bytes / static_cast<double>(splits_) / (stage_ >= from_stage ? replicas_ : 1);
  }

  bool scatters_gradients(bool is_split) const {
    const bool sends_each_pass =
        !is_split || setup_.distributed.reduce == Reduction::EachMicrobatch;
    return stage_ == 3 || (stage_ == 2 && sends_each_pass);
  }

  double buffers() const {
    const bool has_graphs = machine_.has_gpus && setup_.run.cuda_graphs;
    double bytes = has_graphs ? 2 * (model_.gradients - model_.rest.gradients) : 0;
    if (replicas_ == 1) return bytes;
    // Gradients travel in fp32, and two buckets may be under way.
    const double bucket =
        std::max(setup_.distributed.bucket_mib * (1 << 20), share(4 * model_.largest_trained));
    const bool widens = model_.gradients < 4 * model_.trained_elements;
    bytes += std::min((stage_ >= 2 || widens ? 2 : 1) * bucket, share(4 * model_.trained_elements));
    if (stage_ < 3) return bytes;
    const double gathered_block =
        precision_ == Precision::Fp32 ? model_.block.weights : 2 * model_.block.elements;
    return bytes + share(model_.rest.weights + (2 * gathered_block) + model_.block.gradients);
  }

  std::optional<PassMemory> pass_over(const Batch& batch, bool recomputes) const {
    if (assumptions_.measured) {
      const double activations = assumptions_.measured->activations(batch);
      return PassMemory{activations, activations + model_.gradients};
    }
    const auto type_of = [this](const at::Tensor& parameter) {
      return parameter.requires_grad() ? held_type(setup_.run, parameter) : parameter.scalar_type();
    };
    return count_pass(setup_, batch,
                      {.is_on_gpu = machine_.has_gpus,
                       .precision = precision_,
                       .splits = splits_,
                       .gathers_blocks = stage_ == 3,
                       .recomputes = recomputes,
                       .type_of = type_of});
  }

  MemoryEstimate with(std::optional<std::int64_t> size, bool recomputes) const {
    const auto& [batch, is_split] = microbatches_.find({replicas_, size, assumptions_.max_length});
    const bool scatters = scatters_gradients(is_split);
    // The sums of several passes' shares are in fp32.
    const bool has_sums = stage_ == 3 || (scatters && is_split);
    MemoryEstimate estimate{
        .weights = share(model_.weights, 3),
        .gradients =
            share(has_sums ? 4 * model_.trained_elements : model_.gradients, scatters ? 2 : 4),
        .optimizer = share(model_.optimizer, 1),
        .averages = share(model_.averages, 3),
        .teacher = model_.teacher,
        .buffers = buffers(),
        .samples = batch.samples(),
        .tokens = batch.tokens(),
        .available = machine_.available()};
    for (std::size_t i = 1; i < batch.offsets.size(); ++i) {
      estimate.longest = std::max(estimate.longest, batch.offsets[i] - batch.offsets[i - 1]);
    }
    double of_passes = estimate.gradients;
    if (const std::optional<PassMemory> pass = pass_over(batch, recomputes)) {
      const double input = bytes_of_batch(batch);
      estimate.activations = pass->activations + input;
      of_passes = is_split || scatters ? estimate.gradients + pass->activations
                                       : std::max(estimate.gradients, pass->with_gradients);
      estimate.exceeds_budget = !machine_.has_gpus && of_passes > budget();
      of_passes += input;
    }
    estimate.peak = estimate.weights + estimate.optimizer + estimate.averages + estimate.teacher +
                    estimate.buffers + of_passes;
    return estimate;
  }

  double budget() const {
    return static_cast<double>(memory_budget_of(
        setup_.train, static_cast<std::int64_t>(machine_.bytes), machine_.local_processes));
  }

  const TrainerSetup& setup_;
  const MemoryAssumptions& assumptions_;
  const Machine& machine_;
  LargestMicrobatch& microbatches_;
  const ModelMemory model_;
  /// The sizes of a tensor group and of a data group.
  std::int64_t splits_;
  int replicas_;
  std::int64_t stage_;
  Precision precision_;
};

}  // namespace

MemoryEstimate estimate_memory(const TrainerSetup& setup, const MemoryAssumptions& assumptions,
                               LargestMicrobatch& microbatches) {
  return MemoryEstimator(setup, assumptions, microbatches).settle();
}

}  // namespace tactus::detail
