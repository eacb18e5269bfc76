#pragma once

#include "cli/commands.h"
#include "recipe/model_choice.h"

// What `predict` and `eval` do for a model that reads images.
namespace tactus::detail {

/// Throws an InputError if the request is for text and the model for images, or the other way
/// round.
void check_kind_of_input(const InputRequest& request, const Recipe& model);

/// Labels each image of the request's input, or of the files that are its arguments.
void predict_images(const PredictRequest& request, const ChosenModel& chosen, TrainerSetup setup);

/// The setup, with the labelled images of the request's input as its one evaluator.
TrainerSetup with_scored_images(const EvalRequest& request, const ChosenModel& chosen,
                                TrainerSetup setup);

}  // namespace tactus::detail
