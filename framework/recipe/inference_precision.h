#pragma once

#include <optional>

#include "recipe/recipe.h"
#include "tactus/train/trainer.h"

// The precision in which a command runs a model, and the type in which it holds its matrices.
namespace tactus::detail {

struct InferencePrecision {
  /// That of --precision.
  std::optional<Precision> asked;
  /// Whether the user has chosen the setup's run.precision.
  bool is_named = false;
  /// Each token that is written reads every weight, so narrow ones save time on a CPU too.
  bool generates = false;
};

/// Whether a recipe's run.precision is the user's choice. The recipe that a run has stored lists
/// every key, so fp32 says nothing there.
bool names_precision(const Recipe& recipe);

/// For a Trainer that only uses its model. Unless told otherwise, a GPU takes bf16 if it has that.
void set_inference_precision(TrainerSetup& setup, const InferencePrecision& choice);

}  // namespace tactus::detail
