#pragma once

#include "cli/commands.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// The model that `source` names, with the request's file as its one evaluator. The file is read
/// and cut as the model's training data was, unless the request says otherwise.
TrainerSetup assemble_for_file(const RecipeSource& source, const EvalRequest& request,
                               const Registry& registry);

}  // namespace tactus::detail
