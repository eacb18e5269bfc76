#include "recipe/model_choice.h"

#include "checkpoint/run_folder.h"
#include "config/paths.h"
#include "config/toml.h"
#include "interop/adapters/adapter_folder.h"
#include "interop/import/source.h"
#include "recipe/assembly.h"
#include "recipe/recipe_difference.h"
#include "tactus/core/errors.h"
#include "tactus/tasks/family.h"
#include "tasks/bundled.h"
#include "tasks/model_files/recognition.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// A checkpoint describes its own model, so the files that it was trained from need not exist.
ChosenModel model_of_checkpoint(const fs::path& folder, const ModelRequest& request,
                                const Registry& registry) {
  verify_checkpoint(folder);
  if (!fs::exists(folder / kRecipeFile)) return {{}, recipe_with_model(registry, folder, request)};
  Value tree = read_toml(folder / kRecipeFile);
  tree.find("model")->erase("from");
  if (Value* const tokenizer = tree.find("tokenizer")) {
    for (const char* const key : {"vocab", "model", "template"}) tokenizer->erase(key);
  }
  if (!request.embeddings) return {folder, tree};
  Value encoder = recipe_with_model(registry, folder, request);
  encoder.set("data", *tree.find("data"));
  return {{}, encoder};
}

ChosenModel model_of_recipe(const RecipeSource& source, const ModelRequest& request,
                            const Registry& registry) {
  const Recipe recipe({source.path, source.assignments, /*skips_unknown_callbacks=*/true},
                      registry);
  const fs::path checkpoint = choose_checkpoint(recipe, request.checkpoint);
  check_against_checkpoint(recipe, checkpoint, {"model.", "tokenizer."});
  ChosenModel chosen{{}, recipe.resolved()};
  if (!checkpoint.empty()) {
    chosen = model_of_checkpoint(checkpoint, request, registry);
    // An adapter's base may have moved since.
    if (!recipe.pretrained().empty() && is_adapter(chosen.checkpoint)) {
      chosen.recipe.find("model")->set("from", *recipe.resolved().find("model.from"));
    }
  } else if (request.embeddings) {
    chosen.recipe.set("model",
                      *recipe_with_model(registry, recipe.pretrained(), request).find("model"));
  }
  chosen.run = recipe.settings.run;
  chosen.names_precision = names_precision(recipe);
  chosen.run.dir.clear();
  chosen.run.remote.clear();
  chosen.run.resume = "auto";
  return chosen;
}

}  // namespace

Value recipe_with_model(const Registry& registry, const ModelSource& source,
                        const ModelRequest& request) {
  const Location where{.source = source.to_string()};
  if (registry.families.entries().empty()) {
    throw InputError(where.source + ": this program needs its recipe");
  }
  Value tree{.where = where};
  Value& model = tree.set("model", {.where = where});
  const auto set = [&](const std::string& key, const std::string& text) {
    model.set(key, {.content = text, .where = where});
  };
  set("from", source.is_on_hub() ? where.source : escape_path(fs::absolute(on_disk(where.source))));
  const ModelDescription description = describe_source(source);
  if (request.embeddings && description.has(images::kPreprocessorFile) &&
      registry.families.of(description).make()->reads_images()) {
    throw InputError(where.source + ": --embeddings is for text, and the model reads images");
  }
  const tasks::RecognizedTask task =
      request.embeddings
          ? tasks::RecognizedTask{tasks::kBackboneType, {{"pooling", request.pooling}}}
          : tasks::task_of(description, registry.models, registry.families);
  set("type", task.type);
  for (const auto& [key, value] : task.keys) model.set(key, parse_flag_value(value, where));
  return tree;
}

ChosenModel choose_model(const RecipeSource& source, const ModelRequest& request,
                         const Registry& registry) {
  if (source.path.extension() == ".toml") return model_of_recipe(source, request, registry);
  if (!source.assignments.empty()) throw InputError("--set needs a recipe file, not a folder");
  if (ModelSource(source.path).is_in_bucket() && !request.checkpoint.empty()) {
    throw InputError("--checkpoint needs a run on the disk; give the checkpoint's own address");
  }
  const fs::path path = on_disk(source.path);
  const ModelSource named = ModelSource::parse(path);
  if (!fs::is_directory(path) || is_foreign(path) ||
      (!is_checkpoint(path) && fs::exists(path / "config.json"))) {
    if (!request.checkpoint.empty()) {
      throw InputError("--checkpoint needs a recipe or a run folder");
    }
    return {{}, recipe_with_model(registry, named, request)};
  }
  return model_of_checkpoint(
      RunFolder(path).locate(request.checkpoint.empty() ? fs::absolute(path) : request.checkpoint),
      request, registry);
}

ModelDescription description_of(const ChosenModel& chosen) {
  if (!chosen.checkpoint.empty()) return describe_source(chosen.checkpoint);
  return describe_source(OptionType<ModelSource>::read(*chosen.recipe.find("model.from")));
}

TrainedInput trained_input_of(const ChosenModel& chosen, const SampleTraits& samples) {
  TrainedInput input = chosen.recipe.find("data.train") != nullptr
                           ? TrainedInput::of_recipe(chosen.recipe)
                           : TrainedInput::of_model(description_of(chosen));
  const bool may_have_questions = input.type.empty() || input.type == "squad";
  if (samples.usual_format != FileFormat::Squad || !may_have_questions) {
    return input;
  }
  // What transformers' examples train with.
  if (input.type.empty()) {
    input.max_length =
        std::min(input.max_length.value_or(kUsualQuestionLength), kUsualQuestionLength);
  }
  input.type = "squad";
  input.columns = {"question", "context"};
  return input;
}

Recipe read_chosen(const ChosenModel& chosen, const Registry& registry) {
  Value tree = chosen.recipe;
  tree.erase("data");
  tree.erase("load");
  return Recipe::for_prediction(tree, registry);
}

TrainerSetup assemble_chosen(const ChosenModel& chosen, const Recipe& recipe,
                             InferencePrecision precision) {
  TrainerSetup setup = assemble_for_prediction(recipe, chosen.checkpoint);
  setup.run = chosen.run;
  precision.is_named = chosen.names_precision;
  set_inference_precision(setup, precision);
  return setup;
}

}  // namespace tactus::detail
