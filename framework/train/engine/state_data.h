#pragma once

#include <limits>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "distributed/parallelism.h"
#include "ops/reading.h"
#include "tactus/data/batch.h"
#include "tactus/optim/gradients.h"
#include "tactus/optim/optimizer.h"
#include "tactus/train/model.h"
#include "tactus/train/state.h"

namespace tactus::detail {

/// What a State says of one step, kept for a record that is published after the next has begun.
struct StepFigures {
  Progress progress;
  ops::Reading loss;
  double learning_rate;
  double lr_factor;
};

/// The fields behind State and Control, which only the Trainer's parts reach directly.
struct StateData {
  std::filesystem::path run_dir;
  /// All processes. The mesh has them too, and their subgroups.
  std::shared_ptr<ProcessGroup> group;
  Mesh mesh;
  /// Until the model is placed, that of one process.
  std::shared_ptr<Parallelism> parallelism = std::make_shared<Parallelism>();
  Strategy strategy = Strategy::SingleProcess;
  c10::Device device = c10::kCPU;
  Precision precision = Precision::Fp32;
  std::shared_ptr<Model> model;
  std::shared_ptr<Optimizer> optimizer;
  Gradients gradients{TensorMap()};
  std::vector<std::string> evaluator_names;
  std::vector<std::string> metric_names;
  /// Those of them that come from a MetricSet. A callback may log its own under such a name.
  std::set<std::string> yielding_metrics;
  std::set<std::shared_ptr<torch::nn::Module>> held_in_eval_mode;

  Progress progress;
  /// The last event after the latest batch that is done with: where a resumed run carries on.
  Event position = Event::ITERATION_CHECKPOINT;
  bool stop_requested = false;
  /// The component that asked.
  std::string stopped_by;
  bool save_requested = false;
  std::int64_t skipped_steps = 0;
  /// Batches that the schedule does not count, since the program that trained them did not.
  std::int64_t schedule_lag = 0;
  std::map<std::string, Evaluation> evaluations;
  nlohmann::json user_state = nlohmann::json::object();
  TensorMap averaged_weights;

  Batch batch;
  Progress planned_progress;
  TensorMap outputs;
  std::vector<at::Tensor> loss_sums;
  ops::Reading loss = std::numeric_limits<double>::quiet_NaN();
  double learning_rate = 0;
  /// What the schedule multiplied the rates by.
  double lr_factor = 1;
  std::string evaluator;
  /// What callbacks have logged since the last record.
  std::map<std::string, ops::Reading> logged;
  std::map<std::string, Attachment> attachments;

  /// Whether no further batch is to be trained.
  bool is_over() const { return stop_requested || progress.reached_max_duration(); }
  /// Whether the last evaluation and checkpoint are behind it as well.
  bool is_finished() const { return position == Event::FIT_END && is_over(); }
};

}  // namespace tactus::detail
