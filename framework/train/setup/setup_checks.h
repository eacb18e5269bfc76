#pragma once

#include <nlohmann/json.hpp>

#include "tactus/train/trainer.h"

namespace tactus::detail {

/// The setup with its defaults filled in. What cannot work is an InputError.
TrainerSetup completed(TrainerSetup setup);

/// Of the training data, the vocabulary and each evaluator's data.
nlohmann::json fingerprints_of(const TrainerSetup& setup);

}  // namespace tactus::detail
