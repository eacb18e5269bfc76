#include <format>
#include <iostream>

#include "tactus/app/assembly.h"
#include "tactus/app/commands.h"
#include "tactus/app/recipe_difference.h"
#include "tactus/app/results.h"
#include "tactus/checkpoint/run_folder.h"
#include "tactus/config/paths.h"
#include "tactus/config/toml.h"
#include "tactus/core/strings.h"
#include "tactus/core/text_file.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// The checkpoint or Hugging Face folder that the command line means. A recipe also says how to run.
fs::path model_folder(const RecipeSource& source, const fs::path& checkpoint,
                      const Registry& registry, RunOptions& run) {
  if (!fs::is_directory(source.path)) {
    const Recipe recipe(source, registry);
    run = recipe.settings.run;
    run.dir.clear();
    run.resume = "auto";
    const fs::path chosen = choose_checkpoint(recipe, checkpoint);
    check_against_checkpoint(recipe, chosen, {"model.", "tokenizer."});
    return chosen.empty() ? expand_path(recipe.resolved().text_at("model.from")) : chosen;
  }
  if (!source.assignments.empty()) throw InputError("--set needs a recipe file, not a folder");
  if (!is_checkpoint(source.path) && fs::exists(source.path / "config.json")) return source.path;
  return RunFolder(source.path).locate(checkpoint.empty() ? fs::absolute(source.path) : checkpoint);
}

// A checkpoint describes its own model, so the files that it was trained from need not exist.
TrainerSetup assemble_from(const fs::path& folder, const Registry& registry) {
  const Location where{.source = folder.string()};
  Value tree{.where = where};
  if (is_checkpoint(folder)) verify_checkpoint(folder);
  if (!is_checkpoint(folder) || !fs::exists(folder / kRecipeFile)) {
    tree.set("model", {.where = where})
        .set("from", {.content = escape_path(folder), .where = where});
    return assemble_for_prediction(Recipe::for_prediction(tree, registry), {});
  }
  tree = read_toml(folder / kRecipeFile);
  tree.find("model")->erase("from");
  tree.find("tokenizer")->erase("vocab");
  tree.erase("data");
  return assemble_for_prediction(Recipe::for_prediction(tree, registry), folder);
}

std::vector<std::vector<TokenId>> encode_inputs(const PredictRequest& request,
                                                const TextPredictor& predictor) {
  std::vector<std::vector<TokenId>> inputs;
  const auto add = [&](const std::string& text, const std::string& place) {
    try {
      inputs.push_back(predictor.encode_input(text));
    } catch (const InputError& error) {
      throw InputError(std::format("{}: {}", place, error.what()));
    }
  };
  for (const std::string& text : request.texts) {
    add(text, std::format("text {}", inputs.size() + 1));
  }
  if (request.input.empty()) return inputs;

  std::int64_t number = 0;
  for_each_line(request.input == "-" ? "/dev/stdin" : request.input, [&](std::string_view line) {
    ++number;
    if (!trim(line).empty()) {
      add(std::string(line), std::format("{}:{}", request.input.string(), number));
    }
  });
  if (inputs.empty()) throw InputError(request.input.string() + ": the file has no text");
  return inputs;
}

}  // namespace

void predict_command(const RecipeSource& source, const PredictRequest& request,
                     const Registry& registry) {
  if (request.texts.empty() && request.input.empty()) {
    throw InputError(
        "nothing to predict; give a text such as \"a [MASK] of tea\", or --input FILE");
  }
  RunOptions run;
  TrainerSetup setup =
      assemble_from(model_folder(source, request.checkpoint, registry, run), registry);
  setup.run = run;
  Trainer trainer(std::move(setup));
  if (trainer.state().rank() > 0) return;
  const TextPredictor* const predictor = text_predictor(trainer);
  if (predictor == nullptr) throw InputError(source.path.string() + ": the model takes no text");

  predict_texts(trainer, encode_inputs(request, *predictor), request.top,
                [&](std::size_t, const Prediction& prediction) {
                  std::cout << (request.json ? prediction.json.dump() : prediction.text) << '\n';
                });
  trainer.close();
}

}  // namespace tactus::detail
