#pragma once

#include <filesystem>

#include "recipe/recipe.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// Reads a recipe, and joins any other processes of the job. It joins them also if the recipe is
/// wrong, so that they hear of it and do not wait.
std::unique_ptr<const Recipe> read_and_join(const RecipeSource& source, const Registry& registry,
                                            World& world);

/// Builds everything that a recipe describes. The recipe must outlive the Trainer.
/// `check_only` is as in RecipeRecord.
TrainerSetup assemble_for_training(const Recipe& recipe, const Registry& registry,
                                   bool check_only = false);

/// Only its training data and evaluators.
TrainerSetup assemble_data(const Recipe& recipe);
std::shared_ptr<const Tokenizer> assemble_tokenizer(const Recipe& recipe);

/// Everything for scoring the weights of a checkpoint, or without one those of `model.from`. It has
/// no run folder.
TrainerSetup assemble_for_evaluation(const Recipe& recipe, const std::filesystem::path& checkpoint);

/// Only the model, with the weights of the checkpoint if one is given. `labels` take the place of
/// its own.
TrainerSetup assemble_for_prediction(const Recipe& recipe, const std::filesystem::path& checkpoint,
                                     const std::vector<std::string>& labels = {});

/// The checkpoint that `name` locates, or by default the run's newest. Empty if the run has none
/// but the model is pretrained.
std::filesystem::path choose_checkpoint(const Recipe& recipe, const std::filesystem::path& name);

}  // namespace tactus::detail
