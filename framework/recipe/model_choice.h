#pragma once

#include "recipe/inference_precision.h"
#include "recipe/recipe.h"
#include "tactus/config/value.h"
#include "tactus/core/model_description.h"
#include "tactus/pretrained/model_source.h"
#include "tactus/train/trainer.h"
#include "text/samples/trained_input.h"

// The model that a command's argument names: a recipe, a run, a checkpoint or a pretrained model.
namespace tactus::detail {

struct ModelRequest {
  /// A checkpoint of the run, in place of its best or newest.
  std::filesystem::path checkpoint;
  /// Whether to take the backbone alone, and how it then makes one vector of a text.
  bool embeddings = false;
  std::string pooling = "declared";
};

struct ChosenModel {
  /// A checkpoint of Tactus, if the model is one.
  std::filesystem::path checkpoint;
  /// Its recipe, or one that has only [model] and perhaps [tokenizer].
  Value recipe;
  RunOptions run;
  /// Whether its `precision` is the user's choice.
  bool names_precision = false;
};

/// A recipe that has only [model], for the task that a model's files show or for its embeddings.
Value recipe_with_model(const Registry& registry, const ModelSource& source,
                        const ModelRequest& request);

ChosenModel choose_model(const RecipeSource& source, const ModelRequest& request,
                         const Registry& registry);
ModelDescription description_of(const ChosenModel& chosen);
/// How its training data was read, as far as that is known.
TrainedInput trained_input_of(const ChosenModel& chosen, const SampleTraits& samples);
/// Its model and its tokenizer, as a recipe.
Recipe read_chosen(const ChosenModel& chosen, const Registry& registry);
/// Builds it and loads its weights, for a Trainer that only uses it.
TrainerSetup assemble_chosen(const ChosenModel& chosen, const Recipe& recipe,
                             InferencePrecision precision);

}  // namespace tactus::detail
