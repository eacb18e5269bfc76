#include "cli/sweep/sweep_plan.h"

#include <algorithm>
#include <format>
#include <set>

#include "cli/sweep/sweep_results.h"
#include "config/paths.h"
#include "config/toml.h"
#include "core/strings.h"
#include "recipe/recipe.h"
#include "recipe/recipe_defaults.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

fs::path sweep_folder(const Value& tree) {
  const Value* const dir = tree.find("run.dir");
  const std::string text = dir != nullptr ? tree.text_at("run.dir", dir->typed) : "";
  if (text.empty()) throw InputError("a sweep needs run.dir, the folder to put its runs in");
  return expand_path(text);
}

SweepRun run_at(GridPoint point, const fs::path& folder, const std::string& remote,
                std::vector<std::string> assignments) {
  const fs::path dir = folder / point.folder_name();
  for (const GridSetting& setting : point.settings) assignments.push_back(setting.assignment());
  if (!remote.empty()) {
    const std::string own = fs::path(remote) / escape_path(point.folder_name());
    assignments.push_back("run.remote=" + to_inline_toml({.content = own}));
  }
  assignments.push_back("run.dir=" + to_inline_toml({.content = escape_path(dir)}));
  return {std::move(point), dir, std::move(assignments)};
}

Objective objective_of(const Recipe& recipe, const SweepRequest& request) {
  const std::vector<const Part*> evaluators = recipe.parts("evaluators");
  const bool evaluates = !evaluators.empty() || recipe.part("data.train").held_out > 0;
  const std::string first = recipe.first_evaluator();
  std::optional<MetricName> kept = best_metric_of(recipe.resolved());
  if (kept && kept->evaluator.empty()) kept->evaluator = first;

  MetricName name = kept.value_or(MetricName{first, evaluates ? "loss" : kTrainLoss});
  if (!request.metric.empty()) name.metric = request.metric;
  if (name.metric == kTrainLoss) name.evaluator.clear();
  if (!request.evaluator.empty()) name.evaluator = request.evaluator;
  return {name,
          request.mode.empty() ? lower_is_better_in(recipe.resolved(), name.metric)
                               : request.mode == "min",
          // By default it is the score of the model that a run leaves behind.
          request.rank_by.empty() ? kept == name : request.rank_by == "best",
          request.rank_by.empty() && kept != name && !name.evaluator.empty()};
}

// A run that is extended has had another schedule than one that has its length from the start.
void check_extended_alike(const SweepPlan& plan) {
  const auto unlike =
      std::ranges::adjacent_find(plan.runs, std::not_equal_to(), &SweepRun::earlier_lengths);
  if (unlike == plan.runs.end()) return;
  throw InputError(std::format(
      "{} and {} were not begun with the same train.max_duration, so their schedules would differ; "
      "use another run.dir, or set run.allow_changes = true to rank them as they are",
      unlike->dir.string(), std::next(unlike)->dir.string()));
}

// Runs with different defaults must not be ranked together, so a sweep keeps those it began with.
std::vector<std::string> with_its_defaults(std::vector<std::string> assignments, Value recipe,
                                           const fs::path& folder) {
  if (recipe.find("run.defaults") != nullptr || !fs::is_directory(folder)) return assignments;
  for (const fs::directory_entry& run : fs::directory_iterator(folder)) {
    if (!run.is_directory()) continue;
    recipe.find("run")->set("dir", {.content = escape_path(run.path())});
    if (defaults_for(recipe) == Defaults::Current) continue;
    assignments.emplace_back("run.defaults=1");
    break;
  }
  return assignments;
}

// Most mistakes are in many runs. Those in a run's own values are said to come from --over.
void add_mistakes(const InputError& error, const GridPoint& point, std::set<std::string>& all) {
  std::vector<std::string> lines = split(error.what(), '\n');
  if (lines.size() > 1 && lines.front().ends_with(" mistakes:")) lines.erase(lines.begin());
  for (std::string& line : lines) {
    const auto is_its_place = [&](const GridSetting& setting) {
      return line.starts_with(std::format("--set {}:", setting.assignment()));
    };
    if (std::ranges::any_of(point.settings, is_its_place)) line.replace(0, 5, "--over");
    all.insert(line);
  }
}

}  // namespace

SweepPlan plan_sweep(const RecipeSource& source, const SweepRequest& request,
                     const Registry& registry) {
  std::vector<GridPoint> grid = grid_of(request.over);
  // The recipe by itself may lack a key that only the grid gives.
  Problems reported_by_each_run;
  const Value tree = read_recipe_tree(source, reported_by_each_run);
  SweepPlan plan{.dir = sweep_folder(tree)};
  const std::vector<std::string> assignments =
      with_its_defaults(source.assignments, tree, plan.dir);
  std::set<std::string> mistakes;
  bool allows_changes = false;
  for (GridPoint& point : grid) {
    SweepRun& run = plan.runs.emplace_back(
        run_at(std::move(point), plan.dir, tree.text_at("run.remote"), assignments));
    try {
      const Recipe recipe({source.path, run.assignments}, registry);
      if (plan.runs.size() == 1) plan.objective = objective_of(recipe, request);
      RunStanding standing = standing_of(recipe, run.dir);
      run.is_finished = standing.is_finished;
      run.earlier_lengths = std::move(standing.earlier_lengths);
      allows_changes = recipe.settings.run.allow_changes;
    } catch (const InputError& error) {
      add_mistakes(error, run.point, mistakes);
    }
  }
  Problems problems;
  for (const std::string& mistake : mistakes) problems.add({}, mistake);
  problems.throw_if_any();
  if (!allows_changes) check_extended_alike(plan);
  return plan;
}

}  // namespace tactus::detail
