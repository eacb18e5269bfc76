#include "cli/commands.h"
#include "cli/input/benchmark_file.h"
#include "cli/input/scored_file.h"
#include "cli/output/evaluation_output.h"
#include "cli/output/output_guard.h"
#include "config/bundled_recipes.h"
#include "distributed/process_group.h"
#include "distributed/world.h"
#include "recipe/assembly.h"
#include "recipe/inference_precision.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/checkpoint/stored_checkpoint.h"

namespace tactus::detail {
namespace {

void score(TrainerSetup setup, const std::shared_ptr<World>& world, bool as_json) {
  setup.world = world;
  Trainer trainer(std::move(setup));
  const std::map<std::string, Evaluation> evaluations = trainer.eval();
  trainer.close();
  if (const auto problem = problem_with_losses(evaluations)) throw InputError(*problem);
  if (trainer.state().rank() == 0) {
    (as_json ? print_evaluations_as_json : print_evaluations)(evaluations);
  }
}

// All processes read the same file, so the first speaks for those that find the same fault in it.
int score_file(const RecipeSource& source, const EvalRequest& request, const Registry& registry,
               const std::shared_ptr<World>& world) {
  constexpr int kWrongInput = 2;
  const std::shared_ptr<ProcessGroup> group = world->group();
  TrainerSetup setup;
  try {
    setup = assemble_for_file(source, request, registry);
  } catch (const InputError& error) {
    const bool is_shared = group->from_first(error.what()) == error.what();
    if (is_shared && !group->is_first()) return kWrongInput;
    throw;
  }
  group->barrier();
  score(std::move(setup), world, request.json);
  return 0;
}

}  // namespace

int eval_command(const RecipeSource& source, const EvalRequest& request, const Registry& registry,
                 const std::shared_ptr<World>& world) {
  if (!request.input.empty()) return score_file(source, request, registry, world);
  if (source.path.extension() != ".toml" && !std::filesystem::is_regular_file(source.path) &&
      !std::filesystem::exists(source.path / kRecipeFile)) {
    const std::string name = source.path.string();
    if (const std::optional<std::string> hint = recipe_suggestion(name)) {
      throw InputError(name + ": no such recipe" + *hint);
    }
    throw InputError(name +
                     (std::filesystem::exists(name) ? ": it is no recipe, and has no recipe.toml"
                                                    : ": no such recipe or run folder") +
                     "; to score a model on a file, add --input FILE");
  }
  const auto read = read_and_join(
      {source.path, source.assignments, /*skips_unknown_callbacks=*/true}, registry, *world);
  const Recipe& recipe = *read;
  log::set_level(recipe.settings.log.level);
  if (recipe.parts("evaluators").empty() && recipe.part("data.train").held_out == 0) {
    throw InputError(source.path.string() +
                     ": nothing to evaluate on; add [data.eval], or --input FILE");
  }
  const bool names_checkpoint = request.checkpoint.empty() && is_checkpoint(source.path);
  TrainerSetup setup = assemble_for_evaluation(
      recipe, choose_checkpoint(recipe, names_checkpoint ? source.path : request.checkpoint));
  set_inference_precision(setup, {request.precision, names_precision(recipe)});
  apply_benchmark_flags(request, setup, data_files_of(recipe.resolved()));
  score(std::move(setup), world, request.json);
  return 0;
}

}  // namespace tactus::detail
