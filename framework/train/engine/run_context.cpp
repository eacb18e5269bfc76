#include "train/engine/run_context.h"

#include <format>
#include <utility>

#include "distributed/world.h"
#include "train/setup/algorithm_checks.h"
#include "train/setup/batching.h"
#include "train/setup/hardware.h"
#include "train/setup/layout_checks.h"
#include "train/setup/setup_checks.h"
#include "train/step/device_batch.h"

namespace tactus::detail {
namespace {

void check_metrics_merge(const TrainerSetup& setup) {
  for (const auto& [name, metric] : setup.metrics) {
    if (setup.evaluators.empty() || metric->partial()) continue;
    throw InputError(
        std::format("the metric \"{}\" needs partial() and merge() for several processes", name));
  }
}

StateData initial_state(const TrainerSetup& setup) {
  if (const auto problem = problem_with_layout(setup)) throw InputError(problem->message);
  const std::chrono::nanoseconds timeout(setup.distributed.timeout.count());
  World& world = *setup.world;
  world.group()->set_timeout(timeout);
  const c10::Device device = prepare_hardware(setup.run, world);
  if (!device.is_cpu()) world.use_nccl(timeout);
  if (setup.run.weight_precision == WeightPrecision::Bf16 &&
      precision_on(device, setup.run) != Precision::Bf16) {
    throw InputError(
        R"(run.weight_precision: bf16 needs matmuls in bf16, and run.precision = "auto" is fp32 )"
        "on this device; name both precisions");
  }
  const Mesh mesh(world.group(), tensor_group_size(setup));
  const bool is_alone = mesh.world->size() == 1;

  if (!is_alone) check_metrics_merge(setup);
  if (const auto problems = problems_of(setup.algorithms, *setup.model); !problems.empty()) {
    throw InputError(problems.front().message);
  }
  return {.run_dir = setup.recipe.scored_run.value_or(setup.run.dir),
          .has_training_data = setup.has_training_data(),
          .group = mesh.world,
          .mesh = mesh,
          .strategy = is_alone ? Strategy::SingleProcess
                               : static_cast<Strategy>(1 + setup.distributed.zero_stage),
          .device = device,
          .precision = precision_on(device, setup.run),
          .model = setup.model,
          .optimizer = setup.optimizer,
          .clock = RunClock(initial_progress(setup), setup.train.max_duration.is_given),
          .evaluations = EvaluationResults(setup)};
}

}  // namespace

RunContext::RunContext(TrainerSetup given)
    : setup(completed(std::move(given))),
      fingerprints(fingerprints_of(setup)),
      engine(data, setup),
      data(initial_state(setup)),
      stopwatch(setup.clock) {}

double RunContext::lr_factor() const {
  return setup.schedule ? setup.schedule->factor(data.clock.for_schedule()) : 1;
}

void RunContext::emit(Event event) {
  const BatchWatch watch(data.pass.batch);
  engine.emit(event);
  watch.refresh_host_copy();
}

}  // namespace tactus::detail
