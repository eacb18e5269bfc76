#include "cli/sweep/sweep_command.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <format>
#include <iostream>

#include "cli/sweep/sweep_plan.h"
#include "cli/sweep/sweep_ranking.h"
#include "cli/sweep/sweep_results.h"
#include "core/ignored_signals.h"
#include "core/strings.h"
#include "distributed/launch.h"
#include "recipe/assembly.h"
#include "recipe/plugins/named_plugins.h"
#include "report/metrics_file.h"
#include "tactus/core/files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

void require_among(std::string_view flag, const std::string& name,
                   const std::vector<std::string>& known) {
  if (std::ranges::count(known, name) > 0) return;
  throw InputError(std::format("{}: the run has no \"{}\"{}", flag, name, suggestion(name, known)));
}

int run_command_on(const SweepRun& run, const fs::path& recipe, std::vector<std::string> command,
                   const Registry& registry) {
  std::ranges::move(plugin_flags(registry), std::back_inserter(command));
  for (const std::string& assignment : run.assignments) command.push_back("--set=" + assignment);
  command.insert(command.end(), {"--", recipe});
  return run_in_child(std::move(command));
}

// One run of each setting, unless one has already trained. If building it fails in another way than
// by a mistake, that is left to the run itself.
void check_new_runs(const SweepPlan& plan, const fs::path& recipe, const Registry& registry) {
  constexpr int kWrongInput = 2;
  std::vector<std::vector<GridSetting>> checked;
  for (const SweepRun& run : plan.runs) {
    if (fs::exists(run.dir / kMetricsFile)) checked.push_back(run.point.without_seed());
  }
  const auto& [evaluator, metric] = plan.objective.name;
  std::vector<std::string> command = {"sweep", "--check-run", "--metric=" + metric};
  if (!evaluator.empty()) command.push_back("--evaluator=" + evaluator);
  for (const SweepRun& run : plan.runs) {
    if (std::ranges::count(checked, run.point.without_seed()) > 0) continue;
    checked.push_back(run.point.without_seed());
    log::info("Checking {}", run.dir.filename().string());
    if (run_command_on(run, recipe, command, registry) != kWrongInput) continue;
    throw InputError(std::format("nothing was trained, because of that mistake in the run {}",
                                 run.dir.filename().string()));
  }
}

std::string failure_of(const SweepRun& run) {
  if (run.status > 0) return std::format("{} ended with status {}", run.dir.string(), run.status);
  return std::format("{} was killed by signal {} ({})", run.dir.string(), -run.status,
                     strsignal(-run.status));
}

void train_run(SweepRun& run, const fs::path& recipe, int processes, const Registry& registry) {
  record_start(run.dir, run.earlier_lengths);
  run.status =
      run_command_on(run, recipe, {"train", std::format("--nproc={}", processes)}, registry);
  run.is_finished = run.status == 0;
  if (run.is_finished) {
    record_finish(Recipe({recipe, run.assignments}, registry), run.dir);
  } else {
    log::warning("{}; the sweep goes on", failure_of(run));
  }
}

void train_runs(SweepPlan& plan, const fs::path& recipe, int processes, const Registry& registry) {
  create_folder(plan.dir);
  File lock(plan.dir / "sweep.lock", File::Mode::Append);
  bool is_taken = false;
  try {
    is_taken = !lock.try_lock();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): each run warns that it cannot lock
  }
  if (is_taken) throw InputError(plan.dir.string() + ": another sweep is running in this folder");

  for (std::size_t i = 0; i < plan.runs.size(); ++i) {
    SweepRun& run = plan.runs[i];
    log::info("Run {} of {}{}: {}", i + 1, plan.runs.size(),
              run.is_finished ? " has already finished" : "", run.dir.filename().string());
    if (!run.is_finished) train_run(run, recipe, processes, registry);
  }
}

// A recipe may have data to evaluate on and never do so, which leaves the training loss. A metric
// that the user chose and no finished run has is an InputError.
Objective attainable(const Objective& wanted, const SweepRanking& ranking,
                     const SweepRequest& request) {
  const std::vector<MetricName> names = ranking.metric_names();
  if (names.empty() || std::ranges::count(names, wanted.name) > 0) return wanted;
  if (request.metric.empty() && request.evaluator.empty()) return {.name = {"", kTrainLoss}};
  std::vector<std::string> known;
  known.reserve(names.size());
  for (const MetricName& name : names) known.push_back(name.to_string());
  throw InputError(std::format("--metric: no run has \"{}\"{}", wanted.name.to_string(),
                               suggestion(wanted.name.to_string(), known)));
}

void print_ranking(const SweepPlan& plan, const SweepRequest& request) {
  SweepRanking ranking(plan);
  ranking.rank(attainable(plan.objective, ranking, request));
  if (request.json) {
    ranking.print_json();
  } else {
    ranking.print_table();
  }
  std::cout.flush();
}

}  // namespace

void sweep_command(const RecipeSource& source, const SweepRequest& request,
                   const Registry& registry) {
  if (request.over.empty()) throw InputError("a sweep needs --over KEY=A,B");
  if (mpi_rank_in_environment() || std::getenv("RANK") != nullptr) {
    throw InputError("a sweep starts its own processes; give it --nproc in place of a launcher");
  }
  // It asks a run to save, and between two runs it would kill. The runs would inherit SIG_IGN.
  if (!was_ignored_at_start(SIGUSR1)) std::signal(SIGUSR1, [](int) {});
  SweepPlan plan = plan_sweep(source, request, registry);
  const bool trains = !std::ranges::all_of(plan.runs, &SweepRun::is_finished);
  if (trains) {
    // So that a misspelt metric shows before the other runs are trained.
    attainable(plan.objective, SweepRanking(plan), request);
  }
  try {
    check_new_runs(plan, source.path, registry);
    train_runs(plan, source.path, request.processes, registry);
  } catch (const Interrupted&) {
    log::warning("the sweep was interrupted; run the same command again to continue");
    throw;
  }
  // The data or the recipe may have changed between two runs.
  if (trains) plan_sweep(source, request, registry);
  print_ranking(plan, request);

  std::vector<std::string> failures;
  for (const SweepRun& run : plan.runs) {
    if (!run.is_finished) failures.push_back(failure_of(run));
  }
  if (failures.empty()) return;
  throw Error(std::format("{} of {} runs failed, and the same command tries them again:\n{}",
                          failures.size(), plan.runs.size(), join(failures, "\n")));
}

void check_sweep_run(const RecipeSource& source, const SweepRequest& request,
                     const Registry& registry, const std::shared_ptr<World>& world) {
  // The run itself gives the warnings.
  log::set_level(log::Level::Error);
  const auto recipe = read_and_join(source, registry, *world);
  TrainerSetup setup = assemble_for_training(*recipe, registry);
  setup.world = world;
  setup.recipe.check_only = true;
  Trainer trainer(std::move(setup));
  const State& state = trainer.state();
  if (request.metric == kTrainLoss) {
    if (!request.evaluator.empty()) throw InputError("--evaluator: the training loss has none");
  } else {
    std::vector<std::string> metrics = state.metric_names(request.evaluator);
    if (state.evaluator_names().empty()) metrics.clear();
    metrics.emplace_back(kTrainLoss);
    require_among("--metric", request.metric, metrics);
    require_among("--evaluator", request.evaluator, state.evaluator_names());
  }
  trainer.close();
}

}  // namespace tactus::detail
