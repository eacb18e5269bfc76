#include "recipe/recipe_flaws.h"
#include "core/strings.h"
#include "recipe/plan.h"
#include "tactus/core/errors.h"
#include "tactus/train/model.h"
#include "train/setup/batching.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

namespace tactus::detail {
namespace {

// Stoppers have the keys `metric` and `evaluator`, and savers the same after `best_`.
std::optional<std::string> unread_metric(const Part& callback,
                                         const std::vector<Evaluator>& evaluators,
                                         const Interval& usual) {
  const std::string prefix = callback.is_saver ? "best_" : "";
  const Value keys = callback.options.write();
  const std::string metric = keys.text_at(prefix + "metric");
  if (metric.empty() || metric == "train_loss" || evaluators.empty() ||
      std::ranges::count(callback.options.keys(), prefix + "evaluator") == 0) {
    return {};
  }
  const std::string name = keys.text_at(prefix + "evaluator", evaluators.front().name);
  const auto evaluator = std::ranges::find(evaluators, name, &Evaluator::name);
  if (evaluator == evaluators.end() ||
      evaluator->interval.value_or(usual).every().value_or(1).count() > 0) {
    return {};
  }
  return std::format(
      "{}: {} waits for the {} of \"{}\", which is never evaluated; give {} above 0",
      keys.where.to_string(), callback.path(), metric, name,
      evaluator->interval ? "that evaluator an interval" : "train.eval_interval a value");
}

std::optional<std::string> early_decay(const Part& scheduler, const Progress& progress,
                                       const Dataset& data) {
  if (scheduler.type != "warmup_stable_decay") return {};
  const Plan plan(progress, data);
  const Value keys = scheduler.options.write();
  const auto time_at = [&](const char* key) { return Time::parse(keys.text_at(key)); };
  const bool has_one_unit =
      std::ranges::all_of(std::array{"warmup", "decay", "t_max"}, [&](const char* key) {
        return time_at(key).count() == 0 ||
               plan.resolve(time_at(key)).unit() == plan.resolve(time_at("t_max")).unit();
      });
  const auto length_of = [&](const char* key) {
    return has_one_unit ? static_cast<double>(plan.resolve(time_at(key)).count())
                        : plan.batches_in(time_at(key)).value_or(NAN);
  };
  // Shares of the run are rounded to whole steps.
  const double rounding = time_at("warmup").unit() == TimeUnit::Duration ? 1 : 0;
  if (!(length_of("warmup") + length_of("decay") > length_of("t_max") + rounding)) return {};
  return std::format(
      "{}: scheduler.decay ({}) would begin before scheduler.warmup ({}) ends, in a schedule of {}",
      keys.where.to_string(), keys.text_at("decay"), keys.text_at("warmup"),
      plan.resolve(time_at("t_max")).to_string());
}

// It goes through the samples as an evaluation does, whose randomness is the same each time.
std::optional<std::string> nothing_to_score(const Evaluator& evaluator, const Model& model,
                                            BatchSize batch_size) {
  const Sampler sampler{scored_data(evaluator, batch_size), batch_size, /*shuffle=*/false,
                        kEvaluationKey};
  for (DataPosition at; at.epoch == 0;) {
    const BatchPlan plan = sampler.plan(at);
    Batch batch = sampler.load(plan);
    model.prepare(batch);
    const std::vector<double> weights = model.loss_weights(batch);
    if (std::ranges::any_of(weights, [](double weight) { return weight != 0; })) return {};
    at = plan.next;
  }
  return std::format(
      "the evaluator \"{}\" has nothing to predict: none of its tokens is masked or labelled; give "
      "it "
      "more data",
      evaluator.name);
}

}  // namespace

void refuse_flaws(const Recipe& recipe, const State& state, const Dataset& data,
                  const std::vector<Evaluator>& evaluators) {
  // Such a run may have begun with a flaw, and must be able to end.
  if (recipe.settings.run.defaults == 1 && state.timestamp().batch > 0) return;
  std::vector<std::string> flaws;
  for (const Part* const callback : recipe.parts("callbacks")) {
    if (auto flaw = unread_metric(*callback, evaluators, recipe.settings.train.eval_interval)) {
      flaws.push_back(std::move(*flaw));
    }
  }
  if (auto flaw = early_decay(recipe.part("scheduler"), state.progress(), data)) {
    flaws.push_back(std::move(*flaw));
  }
  for (const Evaluator& evaluator : evaluators) {
    if (auto flaw = nothing_to_score(evaluator, state.model(), recipe.settings.train.batch_size)) {
      flaws.push_back(std::move(*flaw));
    }
  }
  if (!flaws.empty()) throw InputError(join(flaws, "\n"));
}

}  // namespace tactus::detail
