#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "tactus/core/errors.h"
#include "tactus/data/batch_source.h"
#include "tactus/data/dataset.h"
#include "tactus/optim/optimizer.h"
#include "tactus/optim/schedule.h"
#include "tactus/train/algorithm.h"
#include "tactus/train/callback.h"
#include "tactus/train/metric.h"
#include "tactus/train/subscription.h"
#include "tactus/train/trainer_options.h"
#include "tactus/weights/weight_matching.h"

namespace tactus {

namespace detail {

struct Run;
class World;

struct RecipeChanges {
  bool any = false;
  std::vector<std::string> keys;
  /// Those that a run cannot be resumed with.
  std::vector<std::string> unsafe;
  /// Those with which training would have led to another model.
  std::vector<std::string> decisive;
};

/// How a run that comes from a recipe stores it and compares it with a checkpoint's.
struct RecipeRecord {
  std::string text;
  /// Logs the differences from a saved recipe.
  std::function<RecipeChanges(const std::filesystem::path& saved)> compare;
  /// Adds what the recipe says of the model's input to the files that are saved with it.
  std::function<void(FileMap&)> annotate;
  /// The Trainer is only made to see whether it can be, so it neither creates nor locks run.dir,
  /// and fit() only rehearses a batch.
  bool check_only = false;
  /// With that, it is asked after INIT whether the model may be given memory. If not, the Trainer
  /// cannot run it.
  std::function<bool(const Model&)> may_allocate;
  /// The Trainer only scores a checkpoint of the run in this folder, which it does not lock. Its
  /// callbacks see that folder, and the checkpoint's clock.
  std::optional<std::filesystem::path> scored_run;
  /// Called after INIT, while a recipe's matrices have no memory yet.
  std::function<void(State&)> before_placement;
  /// The run folder has just been filled from any run.remote.
  bool is_fetched = false;
};

}  // namespace detail

/// A dataset to score, and when to score it.
struct Evaluator {
  std::string name = "eval";
  std::shared_ptr<const Dataset> data;
  /// By default TrainOptions::eval_interval. It is asked at the *_END events and at FIT_END.
  std::optional<Interval> interval;
  /// Scores only this many batches of TrainOptions::batch_size, from the start of the data.
  std::optional<std::int64_t> max_batches;
  /// If the data is a Benchmark, where to write each row's result as JSON Lines. A relative path is
  /// in the run folder, and "{batch}" in the file's name stands for the steps taken.
  std::filesystem::path rows_file;
};

/// The parts of a run. Only the model is required.
struct TrainerSetup {
  std::shared_ptr<Model> model;
  std::shared_ptr<const Dataset> train_data;
  /// In place of `train_data`, for batches that cannot be looked up by index. Only a DatasetSource
  /// goes with `train_data`, which it reads.
  std::shared_ptr<BatchSource> batch_source;
  std::vector<Evaluator> evaluators;
  /// For every evaluator, besides the model's own.
  Metrics metrics;
  /// By default AdamW.
  std::shared_ptr<Optimizer> optimizer;
  /// By default a constant rate.
  std::shared_ptr<const Schedule> schedule;
  std::vector<std::shared_ptr<Algorithm>> algorithms;
  std::vector<std::shared_ptr<Callback>> callbacks;

  RunOptions run;
  TrainOptions train;
  RecoveryOptions recovery;
  DistributedOptions distributed;
  LossScalerOptions loss_scaler;
  /// Where a run that has no checkpoint of its own starts from.
  LoadOptions load;

  /// During fit(), SIGTERM, SIGINT and SIGHUP save and throw Interrupted, and SIGUSR1 saves.
  bool handle_signals = false;
  /// A steady clock for wall time; by default the system's.
  std::function<std::chrono::nanoseconds()> clock;
  detail::RecipeRecord recipe;
  /// A command's. Without one, the Trainer joins any other processes by itself.
  std::shared_ptr<detail::World> world;

  bool has_training_data() const { return train_data || batch_source; }
};

/// What Trainer::load() has read, and the weights that did not fit.
struct LoadResult {
  std::filesystem::path path;
  nlohmann::json user_state;
  WeightMismatch mismatch;
};

/// What Trainer::fit() returns.
struct FitResult {
  /// False after a pause or a part of the run, when another fit() would go on.
  bool finished = false;
};

/// Trains, evaluates and predicts, emitting events as it goes. Under a launcher such as mpiexec,
/// the Trainers of all processes work as one, and must be used alike. When anything throws, every
/// callback is closed and the Trainer cannot be used again.
///
/// It draws from a generator of its own, and each call leaves LibTorch's seed, threads and
/// allocator as it found them. One thread at a time may use it, but any may call pause().
class Trainer {
 public:
  /// Emits INIT, and resumes from `run.dir` if that holds a checkpoint.
  explicit Trainer(TrainerSetup setup);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  /// Trains until `max_duration`, until a callback asks to stop, or until a BatchSource ends.
  FitResult fit();
  /// The same, but it returns once the clock has advanced by `duration`. Any number of such calls
  /// give the events and the model of one fit().
  FitResult fit(Time duration);
  /// Makes the fit() that is running, or else the next, save and return after its current batch.
  void pause();
  /// Between two calls of fit(), has the savers write what they lack. close() does so too.
  void save();
  /// Takes back a stop or the end of a BatchSource, so that fit() goes on to `max_duration`.
  void reopen();

  /// Runs every evaluator. Training afterwards is the same as without.
  std::map<std::string, Evaluation> eval();

  using PredictionHandler = std::function<void(const Batch& batch, const TensorMap& predictions)>;
  /// Hands over the model's predictions batch by batch, in the order of the data.
  void predict(std::shared_ptr<const Dataset> data, const PredictionHandler& handle);
  std::vector<TensorMap> predict(std::shared_ptr<const Dataset> data);
  /// As Control::infer().
  void infer(const std::function<void(Model&)>& work);

  /// Calls `subscriber` at each such event from now on, after the callbacks.
  Subscription on(Event event, Subscriber subscriber);

  /// Loads a checkpoint, or parts of one.
  LoadResult load(const LoadOptions& options);
  /// What the constructor or load() last loaded.
  const std::optional<LoadResult>& loaded() const;

  const State& state() const;
  State& state();

  /// Closes the callbacks, and throws if any of them does. The destructor only logs that.
  void close();

 private:
  std::unique_ptr<detail::Run> run_;
};

}  // namespace tactus
