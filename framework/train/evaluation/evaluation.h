#pragma once

#include <functional>
#include <vector>

#include "tactus/train/run.h"

namespace tactus::detail {

/// Runs evaluators, with their events. `abandon` is asked between batches; if it says yes, this
/// returns false and leaves the rest undone.
bool evaluate(Run& run, const std::vector<const Evaluator*>& evaluators,
              const std::function<bool()>& abandon);

void predict(Run& run, std::shared_ptr<const Dataset> data,
             const Trainer::PredictionHandler& handle);

}  // namespace tactus::detail
