#include "recipe/recipe_flaws.h"
#include "core/strings.h"
#include "recipe/plan.h"
#include "tactus/core/errors.h"
#include "tactus/optim/decay_schedules.h"
#include "tactus/train/metric_watcher.h"
#include "tactus/train/model.h"
#include "train/evaluation/benchmark_rows.h"
#include "train/setup/batching.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>

namespace tactus::detail {
namespace {

std::optional<std::string> unread_metric(const Part& part, const Callback& callback,
                                         const std::vector<Evaluator>& evaluators,
                                         const Interval& usual) {
  const auto* const watcher = dynamic_cast<const MetricWatcher*>(&callback);
  const auto watched = watcher != nullptr ? watcher->watched() : std::nullopt;
  if (!watched || evaluators.empty()) return {};
  const std::string name = watched->evaluator.value_or(evaluators.front().name);
  const auto evaluator = std::ranges::find(evaluators, name, &Evaluator::name);
  if (evaluator == evaluators.end() ||
      evaluator->interval.value_or(usual).every().value_or(1).count() > 0) {
    return {};
  }
  return std::format(
      "{}: {} waits for the {} of \"{}\", which is never evaluated; give {} above 0",
      part.where().to_string(), part.path(), watched->metric, name,
      evaluator->interval ? "that evaluator an interval" : "train.eval_interval a value");
}

std::optional<std::string> early_decay(const Part& part, const RunParts& parts,
                                       const Progress& progress) {
  const auto* const schedule = dynamic_cast<const WarmupStableDecay*>(parts.schedule.get());
  if (schedule == nullptr) return {};
  const Plan plan(progress, *parts.data);
  const WarmupStableDecayOptions& curve = schedule->curve();
  const Time whole = plan.resolve(curve.t_max);
  const bool has_one_unit = std::ranges::all_of(
      std::array{curve.warmup, curve.decay},
      [&](Time span) { return span.count() == 0 || plan.resolve(span).unit() == whole.unit(); });
  const auto length_of = [&](Time span) {
    return has_one_unit ? static_cast<double>(plan.resolve(span).count())
                        : plan.batches_in(span).value_or(NAN);
  };
  // Shares of the run are rounded to whole steps.
  const double rounding = curve.warmup.unit() == TimeUnit::Duration ? 1 : 0;
  if (!(length_of(curve.warmup) + length_of(curve.decay) > length_of(curve.t_max) + rounding)) {
    return {};
  }
  return std::format(
      "{}: scheduler.decay ({}) would begin before scheduler.warmup ({}) ends, in a schedule of {}",
      part.where().to_string(), curve.decay.to_string(), curve.warmup.to_string(),
      whole.to_string());
}

// It goes through the samples as an evaluation does, whose randomness is the same each time.
std::optional<std::string> nothing_to_score(const Evaluator& evaluator, const Model& model,
                                            BatchSize batch_size) {
  if (benchmark_of(evaluator) != nullptr) return {};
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

void refuse_flaws(const Recipe& recipe, const State& state, const RunParts& parts) {
  // Such a run may have begun with a flaw, and must be able to end.
  if (recipe.settings.run.defaults == 1 && state.timestamp().batch > 0) return;
  std::vector<std::string> flaws;
  const std::vector<const Part*> callbacks = recipe.parts("callbacks");
  for (std::size_t i = 0; i < callbacks.size(); ++i) {
    if (auto flaw = unread_metric(*callbacks[i], *parts.callbacks.at(i), parts.evaluators,
                                  recipe.settings.train.eval_interval)) {
      flaws.push_back(std::move(*flaw));
    }
  }
  if (auto flaw = early_decay(recipe.part("scheduler"), parts, state.progress())) {
    flaws.push_back(std::move(*flaw));
  }
  for (const Evaluator& evaluator : parts.evaluators) {
    if (auto flaw = nothing_to_score(evaluator, state.model(), recipe.settings.train.batch_size)) {
      flaws.push_back(std::move(*flaw));
    }
  }
  if (!flaws.empty()) throw InputError(join(flaws, "\n"));
}

}  // namespace tactus::detail
