#pragma once

#include <nlohmann/json.hpp>

#include "tactus/train/trainer.h"
#include "train/engine/engine.h"
#include "train/engine/stopwatch.h"
#include "train/state/state_data.h"

namespace tactus::detail {

/// What every part of a Trainer sees: the setup, the state that callbacks see too, and the engine.
struct RunContext {
  /// Joins the other processes and chooses the device.
  explicit RunContext(TrainerSetup given);

  void emit(Event event);
  /// What the schedule multiplies the rate by in the next step.
  double lr_factor() const;

  const TrainerSetup setup;
  const nlohmann::json fingerprints;
  /// Before the state, so that it closes the components if that cannot be made.
  Engine engine;
  StateData data;
  State state{data};
  Stopwatch stopwatch;
};

}  // namespace tactus::detail
