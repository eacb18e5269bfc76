#pragma once

#include "train/engine/run_context.h"
#include "train/evaluation/evaluation.h"
#include "train/saving/interop.h"
#include "train/saving/run_storage.h"
#include "train/step/stepper.h"

namespace tactus::detail {

/// The parts of a Trainer. Each owns its state, and knows only parts that come before it here.
struct Run {
  explicit Run(TrainerSetup setup) : context(std::move(setup)) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  /// The savers must finish while the folder is still locked.
  ~Run() { context.engine.close_quietly(); }

  RunContext context;
  Stepper stepper{context};
  Inference inference{context, stepper.microbatching()};
  RunStorage storage{context, stepper};
  std::unique_ptr<RunMirror> mirror = context.setup.run.remote.empty()
                                          ? std::make_unique<RunMirror>()
                                          : interop("run.remote").mirror(context);
};

}  // namespace tactus::detail
