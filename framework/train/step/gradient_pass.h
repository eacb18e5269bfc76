#pragma once

#include "optim/loss_scaler.h"
#include "train/engine/run_context.h"
#include "train/step/loss_checks.h"
#include "train/step/loss_total.h"
#include "train/step/microbatching.h"

namespace tactus::detail {

/// What a Stepper lends to the passes of one step. The scaler may be null.
struct StepParts {
  RunContext& run;
  Microbatching& microbatching;
  StrayParameterWatch& strays;
  const LossScaler* scaler;
  /// Takes back what forward passes have done to the model's buffers.
  std::function<void()> undo_forward;
};

struct BatchResult {
  LossTotal loss;
  /// Of all processes.
  std::int64_t tokens;
};

/// Runs the forward and backward pass over each microbatch of the state's batch, with their
/// events, and leaves the gradient of the whole batch's mean loss in the parameters. If a process
/// runs out of memory, all begin again with smaller microbatches or with recomputation.
BatchResult accumulate_gradients(const StepParts& step);

}  // namespace tactus::detail
