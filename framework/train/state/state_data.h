#pragma once

#include <memory>
#include <nlohmann/json.hpp>

#include "tactus/data/batch.h"
#include "tactus/optim/optimizer.h"
#include "tactus/train/state.h"
#include "train/state/control_requests.h"
#include "train/state/evaluation_results.h"
#include "train/state/inference_draws.h"
#include "train/state/logged_values.h"
#include "train/state/model_state.h"
#include "train/state/run_clock.h"
#include "train/state/step_results.h"

namespace tactus::detail {

/// What a State says of one step, kept for a record that is published after the next has begun.
struct StepFigures {
  Progress progress;
  StepResults results;
};

/// What is going through the model. Algorithms may change any of it.
struct PassValues {
  Batch batch;
  TensorMap outputs;
  std::vector<at::Tensor> loss_sums;
};

/// What lies behind State and Control: the facts that are fixed when the Trainer is made, and the
/// parts that change.
struct StateData {
  const std::filesystem::path run_dir;
  const bool has_training_data;
  /// All processes. The mesh has them too, and their subgroups.
  const std::shared_ptr<ProcessGroup> group;
  const Mesh mesh;
  const Strategy strategy;
  const c10::Device device;
  const Precision precision;
  const std::shared_ptr<Model> model;
  const std::shared_ptr<Optimizer> optimizer;

  RunClock clock;
  EvaluationResults evaluations;
  StepResults step;
  ModelState model_state;
  ControlRequests requests;
  LoggedValues logged;
  PassValues pass;
  InferenceDraws draws;
  nlohmann::json user_state = nlohmann::json::object();

  Parallelism& parallelism() const { return model_state.parallelism(); }
  /// Whether no further batch is to be trained.
  bool is_over() const { return requests.wants_stop() || clock.progress().reached_max_duration(); }
  /// Whether the last evaluation and checkpoint are behind it as well.
  bool is_finished() const { return clock.position() == Event::FIT_END && is_over(); }
  /// Takes back a request to stop, and leaves the run's end to be decided afresh.
  void reopen();

  /// Within an InferenceScope, which puts the generators back: seeds them for one more call.
  void seed_inference();

  /// Its keys of a checkpoint's state.json.
  nlohmann::json to_json() const;
  /// All of those but the user's state, which is also taken without the clock.
  void load(const nlohmann::json& saved, const nlohmann::json& fingerprints);
};

}  // namespace tactus::detail
