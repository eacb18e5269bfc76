#include "train/setup/layout_checks.h"

#include <format>

#include "distributed/process_group.h"
#include "distributed/world.h"
#include "tactus/optim/optimizer.h"
#include "tactus/train/model.h"
#include "tactus/train/shardable.h"

namespace tactus::detail {
namespace {

LayoutProblem layout_problem(const std::string& key, std::string_view cause) {
  return {key, std::format("{}: {}", key, cause)};
}

}  // namespace

std::optional<LayoutProblem> problem_with_layout(const TrainerSetup& setup) {
  const DistributedOptions& options = setup.distributed;
  const auto* const model = dynamic_cast<const Shardable*>(setup.model.get());
  if (model != nullptr && model->is_sharded()) {
    return layout_problem("model",
                          "another Trainer has sharded it; build it anew and load a checkpoint");
  }
  const bool has_bf16_weights = setup.run.weight_precision == WeightPrecision::Bf16;
  if (has_bf16_weights && setup.run.precision != Precision::Bf16 &&
      setup.run.precision != Precision::Auto) {
    return layout_problem("run.weight_precision", R"(bf16 needs run.precision = "bf16" or "auto")");
  }
  if (has_bf16_weights && setup.has_training_data() && setup.optimizer &&
      !setup.optimizer->can_update_bf16()) {
    return layout_problem("run.weight_precision",
                          "bf16 needs an optimizer that rounds its updates stochastically, as the "
                          "bundled ones do and those of torch::optim do not");
  }
  if (!options.shards_model()) return {};

  const bool is_stage_3 = options.zero_stage == 3;
  const std::string key = is_stage_3 ? "distributed.zero_stage" : "distributed.tensor_parallel";
  const auto lacks = [&](std::string_view what) {
    return layout_problem(key, std::format("{} needs {}; stages 0 to 2 work with any",
                                           is_stage_3 ? "stage 3" : "it", what));
  };
  if (model == nullptr || (is_stage_3 && !model->has_blocks())) {
    return lacks("a model that is a task over an nn::Transformer");
  }
  if (setup.optimizer && !setup.optimizer->can_update_parts()) {
    return lacks("an optimizer that can update parts of a parameter, as the bundled ones can");
  }
  try {
    if (options.tensor_parallel > 1) model->check_split(options.tensor_parallel.value_or(1));
  } catch (const InputError& error) {
    return layout_problem("distributed.tensor_parallel", error.what());
  }
  return {};
}

int tensor_group_size(const TrainerSetup& setup) {
  const int processes = setup.world->group()->size();
  if (processes == 1 && (setup.recipe.check_only || !setup.has_training_data())) return 1;
  const auto size = static_cast<int>(setup.distributed.tensor_parallel.value_or(1));
  if (processes % size == 0) return size;
  throw InputError(std::format(
      "distributed.tensor_parallel is {0}, and there {1} {2}; start a multiple of {0}, as with "
      "--nproc {0}",
      size, processes == 1 ? "is" : "are",
      processes == 1 ? "one process" : std::format("{} processes", processes)));
}

}  // namespace tactus::detail
