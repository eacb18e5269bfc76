#include "train/engine/run_context.h"

#include <format>
#include <utility>

#include "distributed/world.h"
#include "tactus/train/metric_set.h"
#include "train/setup/algorithm_checks.h"
#include "train/setup/batching.h"
#include "train/setup/hardware.h"
#include "train/setup/layout_checks.h"
#include "train/setup/setup_checks.h"
#include "train/step/device_batch.h"

namespace tactus::detail {
namespace {

void join_processes(const TrainerSetup& setup, StateData& data) {
  const std::chrono::nanoseconds timeout(setup.distributed.timeout.count());
  World& world = *setup.world;
  world.group()->set_timeout(timeout);
  data.device = prepare_hardware(setup.run, world);
  data.precision = precision_on(data.device, setup.run);
  if (data.device.is_cuda()) world.use_nccl(timeout);
  data.group = world.group();
  data.mesh = Mesh(data.group, tensor_group_size(setup));
  if (data.group->size() == 1) return;
  data.strategy = static_cast<Strategy>(1 + setup.distributed.zero_stage);
  for (const auto& [name, metric] : setup.metrics) {
    if (setup.evaluators.empty() || metric->partial()) continue;
    throw InputError(
        std::format("the metric \"{}\" needs partial() and merge() for several processes", name));
  }
}

void add_metric_names(const Metrics& metrics, StateData& data) {
  for (const auto& [name, metric] : metrics) {
    if (const auto* const set = dynamic_cast<const MetricSet*>(metric.get())) {
      for (const std::string& figure : set->names()) data.yielding_metrics.insert(figure);
    } else {
      data.metric_names.push_back(name);
    }
  }
  for (const std::string& name : data.metric_names) data.yielding_metrics.erase(name);
  std::ranges::copy(data.yielding_metrics, std::back_inserter(data.metric_names));
}

}  // namespace

RunContext::RunContext(TrainerSetup given)
    : setup(completed(std::move(given))),
      fingerprints(fingerprints_of(setup)),
      engine(data, setup.algorithms, setup.callbacks),
      stopwatch(setup.clock) {
  if (const auto problem = problem_with_layout(setup)) throw InputError(problem->message);
  join_processes(setup, data);
  data.run_dir = setup.recipe.scored_run.value_or(setup.run.dir);
  data.model = setup.model;
  data.optimizer = setup.optimizer;
  for (const Evaluator& evaluator : setup.evaluators) {
    data.evaluator_names.push_back(evaluator.name);
  }
  data.metric_names = {"loss"};
  std::ranges::copy(setup.model->loss_names(), std::back_inserter(data.metric_names));
  add_metric_names(setup.metrics, data);
  if (const auto problems = problems_of(setup.algorithms, *setup.model); !problems.empty()) {
    throw InputError(problems.front().message);
  }
  data.progress = initial_progress(setup);
}

double RunContext::lr_factor() const {
  if (!setup.schedule) return 1;
  Progress progress = data.progress;
  progress.now.batch -= data.schedule_lag;
  return setup.schedule->factor(progress);
}

void RunContext::emit(Event event) {
  const BatchWatch watch(data.batch);
  engine.emit(event);
  watch.refresh_host_copy();
}

}  // namespace tactus::detail
