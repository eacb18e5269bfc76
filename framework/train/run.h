#pragma once

#include "train/engine/run_context.h"
#include "train/engine/run_settings.h"
#include "train/evaluation/evaluation.h"
#include "train/loop/training_loop.h"
#include "train/saving/interop.h"
#include "train/saving/run_storage.h"
#include "train/step/stepper.h"

namespace tactus::detail {

/// The parts of a Trainer. Each owns its state, and knows only parts that come before it here.
struct Run {
  Run(TrainerSetup setup, bool owns_process)
      : context(std::move(setup)),
        settings(context.setup.run.seed, context.data.device, owns_process) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  /// The savers must finish while the folder is still locked.
  ~Run() { context.engine.close_quietly(); }

  RunContext context;
  RunSettings settings;
  Stepper stepper{context};
  Inference inference{context, stepper.microbatching()};
  RunStorage storage{context, stepper};
  std::unique_ptr<RunMirror> mirror = context.setup.run.remote.empty()
                                          ? std::make_unique<RunMirror>()
                                          : interop("run.remote").mirror(context);
  /// Null but between FIT_START and FIT_END.
  std::unique_ptr<TrainingLoop> loop;
};

}  // namespace tactus::detail
