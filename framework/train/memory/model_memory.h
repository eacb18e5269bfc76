#pragma once

#include "tactus/optim/optimizer.h"
#include "tactus/train/trainer.h"

namespace tactus::detail {

/// The bytes of what a run holds whatever its batches, before any of it is shared out. They come
/// from shapes and types, so the model need have no memory.
struct ModelMemory {
  /// For a setup whose algorithms have seen INIT. Its optimizer must be a spare one, which is
  /// attached to small stand-ins of the parameters to see what state it keeps.
  explicit ModelMemory(const TrainerSetup& setup);

  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  /// Of EMA or SWA.
  double averages = 0;
  double teacher = 0;

  /// In elements, for what travels between processes.
  double trained_elements = 0;
  double largest_trained = 0;

  struct Unit {
    double weights = 0;
    double gradients = 0;
    double elements = 0;
  };
  /// What ZeRO's stage 3 gathers together: the largest block, and all that is in no block.
  Unit block, rest;
};

}  // namespace tactus::detail
