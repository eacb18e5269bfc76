#include "recipe/inference_precision.h"

#include <utility>

#include "nn/frozen_weights.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/checkpoint/stored_checkpoint.h"
#include "tactus/nn/layers.h"
#include "tactus/train/supports_lora.h"
#include "train/saving/snapshots.h"
#include "train/setup/hardware.h"

namespace tactus::detail {
namespace {

void narrow_matrices(State& state, const std::filesystem::path& checkpoint) {
  Model& model = state.lazy_model();
  std::vector<nn::Weight*> weights = nn::weights_of(model);
  if (adapter_of(model) != nullptr) {
    // The others are small, and their values are yet to come.
    std::erase_if(weights, [](const nn::Weight* each) { return !each->frozen_values().defined(); });
  } else if (!checkpoint.empty() && !weights.empty()) {
    // It is the checkpoint's values that a narrower type must hold.
    copy_weights(model.unique_parameters(), read_weights(model, checkpoint));
  }
  const nn::Narrowing narrowing = nn::narrowing_for_inference(state.device(), state.precision());
  for (nn::Weight* const weight : weights) weight->freeze(narrowing);
}

}  // namespace

bool names_precision(const Recipe& recipe) {
  const Value* const given = recipe.given().find("run.precision");
  if (given == nullptr) return false;
  return recipe.settings.run.precision != Precision::Fp32 ||
         std::filesystem::path(given->where.source).filename() != kRecipeFile ||
         !recipe.gives("run.defaults");
}

void set_inference_precision(TrainerSetup& setup, const InferencePrecision& choice) {
  RunOptions& run = setup.run;
  const bool is_on_gpu = uses_gpus(run.device);
  if (is_on_gpu && !choice.is_named) run.precision = Precision::Auto;
  run.precision = choice.asked.value_or(run.precision);
  const bool was_trained_narrow =
      std::exchange(run.weight_precision, WeightPrecision::Fp32) == WeightPrecision::Bf16;
  const bool asks_for_narrow = choice.asked.value_or(Precision::Fp32) != Precision::Fp32;
  if (is_on_gpu || choice.generates || asks_for_narrow || was_trained_narrow) {
    setup.recipe.before_placement = [checkpoint = setup.load.from](State& state) {
      narrow_matrices(state, checkpoint);
    };
  }
}

}  // namespace tactus::detail
