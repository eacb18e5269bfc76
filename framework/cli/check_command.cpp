#include <algorithm>
#include <format>
#include <iostream>
#include <optional>

#include "cli/commands.h"
#include "cli/output/data_summary.h"
#include "cli/output/results.h"
#include "core/strings.h"
#include "recipe/assembly.h"
#include "recipe/plan.h"
#include "recipe/recipe_flaws.h"
#include "tactus/train/model.h"
#include "train/setup/batching.h"

namespace tactus::detail {
namespace {

void print_row(std::string_view label, std::string_view text) {
  std::cout << std::format("  {:<13}{}\n", label, text);
}

std::string try_first_batch(Trainer& trainer, const Settings& settings) {
  const State& state = trainer.state();
  if (settings.distributed.shards_model() && state.world_size() == 1) {
    return "not run, since the model is to be sharded";
  }
  // Metrics would warn of what a few samples make of them.
  log::set_level(log::Level::Error);
  trainer.fit();
  const std::int64_t samples = state.batch().samples();
  return std::format("a step on {} of its samples ran, with a loss of {:.4f}", samples,
                     state.loss());
}

}  // namespace

void check_command(const RecipeSource& source, const Registry& registry,
                   const std::shared_ptr<World>& world) {
  const auto read = read_and_join(source, registry, *world);
  const Recipe& recipe = *read;
  const Settings& settings = recipe.settings;
  // Messages such as "Resuming from" would be untrue here.
  log::set_level(std::max(settings.log.level, log::Level::Warning));
  TrainerSetup setup = assemble_for_training(recipe, registry);
  setup.world = world;
  setup.recipe.check_only = true;
  const RunParts parts(setup);
  const std::vector<Evaluator>& evaluators = parts.evaluators;
  Trainer trainer(std::move(setup));
  refuse_flaws(recipe, trainer.state(), parts);
  const std::string first_batch = try_first_batch(trainer, settings);
  if (trainer.state().rank() > 0) return;
  const Plan plan(trainer.state().progress(), *parts.data);

  std::cout << source.path.string() << " is valid.\n";
  print_row("model", recipe.part("model").type);
  print_row("parameters", with_commas(trainer.state().parameter_count()));
  print_row("data", plan.data());
  for (const auto& [title, text] :
       summary_of(*parts.data, evaluators, trainer.state().model().tokenizer(), recipe.traits())) {
    print_row(title, text);
  }
  print_row("first batch", first_batch);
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
  for (const std::shared_ptr<Callback>& callback : parts.callbacks) {
    const auto* const saver = dynamic_cast<const Saver*>(callback.get());
    if (saver == nullptr) continue;
    print_row("saves", std::format("{} in {}", plan.firings(saver->period()),
                                   (settings.run.dir / saver->folder()).string()));
  }
  const std::string without_checkpoint =
      settings.run.remote.empty() ? "afresh" : "afresh, unless run.remote holds a run to fetch";
  const std::optional<LoadResult>& loaded = trainer.loaded();
  print_row("starts", loaded ? std::format("from {}, at batch {}", loaded->path.string(),
                                           trainer.state().timestamp().batch)
                             : without_checkpoint);
  trainer.close();
}

}  // namespace tactus::detail
