#include <format>

#include "cli/commands.h"
#include "cli/input/image_input.h"
#include "cli/input/input_rows.h"
#include "cli/input/row_predictor.h"
#include "cli/output/output_guard.h"
#include "cli/output/results.h"
#include "recipe/model_choice.h"
#include "tactus/core/errors.h"
#include "tactus/pretrained/sentence_transformers.h"
#include "tactus/tasks/task_model.h"
#include "text/samples/trained_input.h"
#include "train/setup/hardware.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// Enough for a CPU's products to run at full speed, and few enough to stay in its caches.
constexpr std::int64_t kTokensAtOnce = 2048;

TrainedInput trained_input(const ChosenModel& chosen, const Recipe& recipe,
                           const PredictRequest& request) {
  TrainedInput input = trained_input_of(chosen, recipe.traits());
  // Its columns were embedded one by one, and are no pair.
  if (request.embeddings && input.columns.size() > 1 &&
      is_sentence_transformer(description_of(chosen))) {
    input.columns.resize(1);
  }
  if (chosen.recipe.find("data.train") != nullptr) return input;
  const ModelDescription model = description_of(chosen);
  if (!request.embeddings && !model.is_class("SequenceClassification")) return input;
  if (const auto length = embedding_length(model)) input.max_length = length;
  return input;
}

void use_prompt(Model& model, const std::string& name) {
  auto* const of_task = dynamic_cast<tasks::TaskModel*>(&model);
  if (of_task == nullptr) throw InputError("--prompt: the model has no prompts");
  of_task->use_prompt(name);
}

}  // namespace

void predict_command(const RecipeSource& source, PredictRequest request, const Registry& registry) {
  if (request.texts.empty() == request.input.empty()) {
    throw InputError(
        std::format("{}; give a text such as \"a [MASK] of tea\", or --input FILE",
                    request.texts.empty() ? "nothing to predict" : "too much to predict"));
  }
  const ChosenModel chosen =
      choose_model(source, {request.checkpoint, request.embeddings, request.pooling}, registry);
  const Recipe recipe = read_chosen(chosen, registry);
  check_kind_of_input(request, recipe);
  request.embeddings |= recipe.task().gives_embeddings();

  TrainedInput trained = trained_input(chosen, recipe, request);
  if (const SampleTraits samples = recipe.traits();
      samples.usual_format == FileFormat::Preferences && !samples.predicts_next_token) {
    // It judges answers, so a row's prompt alone is never what is meant.
    trained.columns = {"text"};
    request.chat |=
        request.kept.empty() &&
        (request.format ? request.format : format_by_name(request.input)) == FileFormat::JsonLines;
  }
  std::vector<fs::path> inputs = data_files_of(chosen.recipe);
  inputs.push_back(request.input_file());
  check_replaceable(request.output, inputs);
  TrainerSetup setup = assemble_chosen(chosen, recipe, {request.precision});
  if (request.prompt) use_prompt(*setup.model, *request.prompt);
  if (recipe.reads_images()) {
    predict_images(request, chosen, std::move(setup));
    return;
  }
  if (!uses_gpus(setup.run.device)) setup.train.batch_size = BatchSize::tokens(kTokensAtOnce);
  Trainer trainer(std::move(setup));
  if (trainer.state().rank() > 0) return;
  const TextPredictor* const model = text_predictor(trainer);
  if (model == nullptr) throw InputError(source.path.string() + ": the model takes no text");

  RowPredictor predictor(trainer, *model, request, trained);
  read_input(request, trained, std::bind_front(&RowPredictor::add, &predictor));
  predictor.finish();
  trainer.close();
}

}  // namespace tactus::detail
