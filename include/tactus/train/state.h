#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tactus/core/maps.h"
#include "tactus/core/progress.h"
#include "tactus/ops/kernels.h"
#include "tactus/optim/optimizer_group.h"
#include "tactus/train/activation_taps.h"
#include "tactus/train/attachment.h"

namespace c10 {
struct Device;
}

namespace tactus {

struct Batch;
class Gradients;
class Model;
class Optimizer;

namespace detail {
struct Mesh;
struct StateData;
struct StepFigures;
class StepResults;
}  // namespace detail

/// How the work is shared among processes.
enum class Strategy : std::uint8_t {
  SingleProcess,
  DataParallel,
  ZeroStage1,
  ZeroStage2,
  ZeroStage3
};

/// The result of one evaluator's pass over its data.
struct Evaluation {
  /// The optimizer steps that had been taken.
  std::int64_t batch = 0;
  /// The samples scored.
  std::int64_t count = 0;
  /// "loss" and the model's metrics, or the mean of each score of a Benchmark.
  std::map<std::string, double> metrics;
  /// Such as a confusion matrix. Checkpoints do not carry them.
  std::map<std::string, LoggedTable> tables;
  /// Of a Benchmark's means, if it has more than one row.
  std::map<std::string, double> standard_errors;
};

/// Everything about a run, as it is at an event. Callbacks see it const; algorithms may change it.
/// This header needs no LibTorch: include model.h or batch.h to look inside those.
class State {
 public:
  explicit State(detail::StateData& data, const detail::StepFigures* step = nullptr)
      : data_(data), step_(step) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  const Progress& progress() const;
  const Timestamp& timestamp() const { return progress().now; }
  /// From BATCH_START on, the clock as it will be after the current batch, but for wall time.
  const Progress& planned_progress() const;
  /// Empty for a run that stores nothing. Under `tactus eval` it is the scored run's.
  const std::filesystem::path& run_dir() const;
  /// False in a Trainer that only evaluates or predicts.
  bool has_training_data() const;

  const c10::Device& device() const;
  Precision precision() const;
  /// The clock, the loss and evaluations are those of all processes, and the same in each.
  int rank() const;
  int world_size() const;
  Strategy strategy() const;
  /// Whether the model's parameters are only this process's parts, as under ZeRO's stage 3 and
  /// tensor parallelism. Every process must then make the same predictions.
  bool is_model_sharded() const;

  /// At INIT, this first reads a recipe's whole model into the host's memory, unless it is sharded.
  const Model& model() const;
  Model& model();
  /// The same without that, so at INIT its matrices may have shapes and no values.
  const Model& lazy_model() const;
  Model& lazy_model();
  /// Of the whole model.
  std::int64_t parameter_count() const;
  /// The L2 norm of whole tensors, given by name as the model has its parameters. If the model is
  /// sharded, every process must call it.
  double norm_of(const TensorMap& tensors) const;
  /// Parameters and buffers that evaluation, prediction and model.safetensors take in place of
  /// those being trained. Checkpoints carry both. Empty unless an algorithm averages the weights.
  const TensorMap& averaged_weights() const;
  TensorMap& averaged_weights();
  const Optimizer& optimizer() const;
  /// The optimizer's groups, from BEFORE_LOAD on, each with its rate in the latest step.
  std::vector<OptimizerGroup> parameter_groups() const;
  /// Whole from AFTER_TRAIN_BATCH until the next batch.
  const Gradients& gradients() const;
  Gradients& gradients();

  /// From AFTER_DATALOADER on this process's share of the batch, which may be empty, on the CPU.
  /// From BEFORE_FORWARD to AFTER_BACKWARD the microbatch, on the device.
  const Batch& batch() const;
  Batch& batch();
  /// The results of the forward pass, until the end of the microbatch.
  const TensorMap& outputs() const;
  TensorMap& outputs();
  /// The microbatch's sum for each term of the loss, from AFTER_LOSS to AFTER_BACKWARD.
  const std::vector<at::Tensor>& loss_sums() const;
  std::vector<at::Tensor>& loss_sums();

  /// The latest step's mean loss, from AFTER_TRAIN_BATCH on. Asking waits for a GPU.
  double loss() const;
  /// The latest step's learning rate, from BATCH_START on.
  double learning_rate() const;
  /// What Control::set_learning_rate_scale() last set; at first 1.
  double learning_rate_scale() const;
  /// The steps that advanced the clock but not the weights. On a GPU it may lag by one step.
  std::int64_t skipped_steps() const;

  const std::vector<std::string>& evaluator_names() const;
  /// What each evaluation reports, beginning with "loss".
  const std::vector<std::string>& metric_names() const;
  /// The same for one evaluator. That of a Benchmark reports only its scores.
  const std::vector<std::string>& metric_names(const std::string& evaluator) const;
  /// The evaluator that is running, from EVAL_START to EVAL_END; otherwise empty.
  const std::string& evaluator() const;
  /// Each evaluator's latest result, from its EVAL_END on.
  const std::map<std::string, Evaluation>& evaluations() const;

  /// Free-form data that checkpoints carry.
  const nlohmann::json& user_state() const;
  nlohmann::json& user_state();

 private:
  const detail::StepResults& results() const;

  detail::StateData& data_;
  /// Set for a logger, whose record may be of an earlier step than the one under way.
  const detail::StepFigures* step_;
};

/// Which weights a model is used with, if an algorithm averages them.
enum class UsedWeights : std::uint8_t { Averaged, Trained };

/// What a callback or an algorithm can ask of the run.
class Control {
 public:
  explicit Control(detail::StateData& data) : data_(data) {}

  /// Adds a value to the metrics of the current step or evaluation.
  void log(const std::string& key, double value);
  /// The same for a tensor of one element, without waiting for a GPU.
  void log(const std::string& key, const at::Tensor& value);
  /// These go to the loggers with the numbers. A file must exist, and is not copied.
  void log_text(const std::string& key, std::string text);
  void log_table(const std::string& key, LoggedTable table);
  void log_file(const std::string& key, const std::filesystem::path& file);
  /// A picture [H, W] or [C, H, W], or a batch [N, C, H, W] as a grid, with 1, 3 or 4 channels of
  /// bytes or of floats from 0 to 1. An empty tensor logs nothing. It waits for a GPU.
  void log_image(const std::string& key, const at::Tensor& image);
  /// The distribution of a tensor's elements, in equal bins. It waits for a GPU.
  void log_histogram(const std::string& key, const at::Tensor& values, std::int64_t bins = 64);
  /// Multiplies the schedule's rates by `scale`, from the next BATCH_START on. Checkpoints carry
  /// it. Call it in every process; from BATCH_END to a *_CHECKPOINT, the first alone will do.
  void set_learning_rate_scale(double scale);
  /// Every process must call it, so not at the events of a microbatch or an evaluation's batch.
  /// Processes that split one model by tensor parallelism see the same samples, and count once.
  double sum_over_processes(double value);
  /// Each process's bytes, by rank. The rules of sum_over_processes() hold.
  std::vector<std::string> gather_from_processes(const std::string& bytes);
  /// Ends training after the current batch, with the usual last evaluation and checkpoint.
  void request_stop(const std::string& reason);
  /// Makes fit() return after the current batch, as Trainer::pause() does.
  void request_pause();
  /// Makes every saver write at the next *_CHECKPOINT event.
  void request_save();
  /// Keeps the submodules whose names match in eval mode while the rest trains. It is an
  /// InputError if none does.
  void hold_in_eval_mode(const std::string& pattern);
  /// The model's predictions, made under an EvalModeGuard. It emits no events, and training goes
  /// on as it would have.
  TensorMap predict(const Batch& batch);
  /// Runs `work` on the model as predict() runs it: in eval mode, without gradients, in the run's
  /// precision and by default with any averaged weights.
  void infer(const std::function<void(Model&)>& work, UsedWeights weights = UsedWeights::Averaged);
  /// Until the current batch or evaluation ends, gives `tap` each activation whose name matches.
  void tap(std::string pattern, ActivationTap tap);
  nlohmann::json& user_state();
  /// The groups of processes, for Tactus's own components.
  const detail::Mesh& mesh() const;

 private:
  detail::StateData& data_;
};

}  // namespace tactus
