#pragma once

#include <vector>

#include "recipe/recipe.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// What a command still needs of a setup that has gone into its Trainer.
struct RunParts {
  explicit RunParts(const TrainerSetup& setup)
      : data(setup.train_data),
        evaluators(setup.evaluators),
        schedule(setup.schedule),
        callbacks(setup.callbacks) {}

  std::shared_ptr<const Dataset> data;
  std::vector<Evaluator> evaluators;
  std::shared_ptr<const Schedule> schedule;
  /// The recipe's come first, in its order.
  std::vector<std::shared_ptr<Callback>> callbacks;
};

/// Throws an InputError for the mistakes that show only once the data has been read.
void refuse_flaws(const Recipe& recipe, const State& state, const RunParts& parts);

}  // namespace tactus::detail
