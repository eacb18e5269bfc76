#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <optional>

#include "tactus/app/assembly.h"
#include "tactus/app/commands.h"
#include "tactus/app/results.h"
#include "tactus/core/strings.h"
#include "tactus/train/run.h"

namespace tactus::detail {
namespace {

// Works out how many batches a time spans, from the averages of the first epoch.
class Plan {
 public:
  Plan(const Progress& progress, const Dataset& data)
      : progress_(progress),
        samples_(data.size()),
        batches_(progress.batches_per_epoch.value_or(1)) {
    for (std::int64_t index = 0; index < samples_; ++index) tokens_ += data.tokens_in(index);
  }

  std::string data() const {
    return std::format("{} samples, {} tokens, {} batches an epoch", with_commas(samples_),
                       with_commas(tokens_), with_commas(batches_));
  }

  std::string steps() const {
    const Time length = progress_.max_duration;
    const std::optional<double> total = batches_in(length);
    if (!total) return std::format("as many as fit in {}", length.to_string());
    return std::format("{} ({}, {:.2f} epochs)", count_text(*total, is_exact(length)),
                       length.to_string(), *total / static_cast<double>(batches_));
  }

  std::string firings(Time every) const {
    if (every.count() == 0) return "never";
    std::string when = std::format("every {} and at the end", every.to_string());
    const std::optional<double> total = batches_in(progress_.max_duration);
    const std::optional<double> each = batches_in(every);
    if (!total || !each) return when;
    const bool exact = is_exact(progress_.max_duration) && is_exact(every);
    return std::format("{} ({})", count_text(*total / std::max(1.0, *each), exact), when);
  }

 private:
  static std::string count_text(double count, bool exact) {
    return (exact ? "" : "about ") +
           with_commas(static_cast<std::int64_t>(std::min(std::ceil(count), 9e18)));
  }

  bool is_exact(Time span) const { return progress_.resolve(span).unit() <= TimeUnit::Batch; }

  std::optional<double> batches_in(Time span) const {
    span = progress_.resolve(span);
    const double scaled = static_cast<double>(span.count()) * static_cast<double>(batches_);
    switch (span.unit()) {
      case TimeUnit::Iteration:
        return scaled * static_cast<double>(progress_.epochs_per_iteration.value_or(1));
      case TimeUnit::Epoch:
        return scaled;
      case TimeUnit::Batch:
        return span.count();
      case TimeUnit::Sample:
        return scaled / static_cast<double>(samples_);
      case TimeUnit::Token:
        return tokens_ > 0 ? std::optional(scaled / static_cast<double>(tokens_)) : std::nullopt;
      default:
        return std::nullopt;
    }
  }

  Progress progress_;
  std::int64_t samples_;
  std::int64_t batches_;
  std::int64_t tokens_ = 0;
};

void print_row(std::string_view label, std::string_view text) {
  std::cout << std::format("  {:<13}{}\n", label, text);
}

}  // namespace

void check_command(const RecipeSource& source, const Registry& registry) {
  const auto read = read_and_join(source, registry);
  const Recipe& recipe = *read;
  const Settings& settings = recipe.settings;
  // Messages such as "Resuming from" would be untrue here.
  log::set_level(std::max(settings.log.level, log::Level::Warning));
  TrainerSetup setup = assemble_for_training(recipe, registry);
  setup.recipe.check_only = true;
  const std::shared_ptr<const Dataset> train_data = setup.train_data;
  const std::vector<Evaluator> evaluators = setup.evaluators;
  Trainer trainer(std::move(setup));
  if (trainer.state().rank() > 0) return;
  const Plan plan(trainer.state().progress(), *train_data);

  std::cout << source.path.string() << " is valid.\n";
  print_row("model", recipe.part("model").type);
  print_row("parameters", with_commas(parameter_count(trainer.state().model())));
  print_row("data", plan.data());
  print_row("steps", plan.steps());
  if (trainer.state().progress().samples_per_epoch) {
    print_row("", "these counts are for batches of the full size, which an algorithm varies");
  }
  std::vector<std::string> algorithms;
  for (const Part* const part : recipe.parts("algorithms")) algorithms.push_back(part->name);
  if (!algorithms.empty()) print_row("algorithms", join(algorithms, ", "));
  if (evaluators.empty()) print_row("evaluations", "none");
  for (const Evaluator& evaluator : evaluators) {
    const Time every =
        evaluator.interval.value_or(settings.train.eval_interval).every().value_or(0);
    print_row("evaluations",
              std::format("{} of \"{}\", {} samples", plan.firings(every), evaluator.name,
                          with_commas(scored_data(evaluator, settings.train.batch_size)->size())));
  }
  for (const Part* const callback : recipe.parts("callbacks")) {
    if (!callback->is_saver) continue;
    const Value values = callback->options.write();
    print_row("saves",
              std::format("{} in {}", plan.firings(Time::parse(values.text_at("interval"))),
                          (settings.run.dir / values.text_at("folder")).string()));
  }
  const std::optional<LoadResult>& loaded = trainer.loaded();
  print_row("starts", loaded ? std::format("from {}, at batch {}", loaded->path.string(),
                                           trainer.state().timestamp().batch)
                             : "afresh");
  trainer.close();
}

}  // namespace tactus::detail
