#include "train/saving/foreign_loading.h"

#include <ATen/ops/scalar_tensor.h>

#include "core/strings.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "train/adapter.h"
#include "train/saving/interop.h"
#include "train/saving/snapshots.h"
#include "weights/weight_names.h"

namespace tactus::detail {
namespace {

WholeWeights whole_weights_of(const Model& model) {
  const auto* const knowing = dynamic_cast<const KnowsWholeWeights*>(&model);
  return knowing != nullptr ? knowing->whole_weights() : WholeWeights();
}

class ForeignLoader {
 public:
  ForeignLoader(RunContext& run, const Stepper& stepper, const LoadOptions& options)
      : run_(run),
        stepper_(stepper),
        options_(options),
        source_(interop(options.from).open(options.from, whole_weights_of(*run.data.model))) {}

  // Nothing changes until everything has been read and found to fit.
  LoadResult load() {
    const Model& model = *run_.data.model;
    const TensorMap weights = without_base(model, model.weights());
    const Adapter* const adapter = adapter_of(model);
    const TensorMap stored = adapter != nullptr ? adapter->read(model, options_.from)
                                                : under_own_names(source_->lazy_weights());
    const Partition& partition = run_.data.parallelism().weights();
    LoadResult result{options_.from, nlohmann::json::object(),
                      compare_weights(partition.whole_shapes(weights), stored, options_.ignore)};
    check_fit(result.mismatch, options_.from, options_.strict);

    const bool continues = !options_.weights_only && run_.setup.has_training_data();
    const std::optional<ForeignProgress> progress = continues ? source_->progress() : std::nullopt;
    if (continues && options_.clock && !progress) lacks("step count", "load.clock = false");
    if (continues && options_.clock && run_.setup.batch_source) {
      lacks("position of the batch source", "load.clock = false");
    }
    if (continues && options_.optimizer) load_adam_state(progress, result.mismatch);
    partition.load(weights, stored, options_.ignore);
    run_.data.model_state.averages().clear();
    if (progress) run_.data.user_state = result.user_state = progress->user_state;
    if (progress && options_.clock) set_clock(*progress);
    log::info("Loaded {}, at batch {}", options_.from.string(), run_.data.clock.now().batch);
    return result;
  }

 private:
  [[noreturn]] void lacks(std::string_view what, std::string_view remedy) const {
    throw InputError(std::format(
        "{}: it holds no {}; set {}, or take only its weights with load.weights_only = true",
        options_.from.string(), what, remedy));
  }

  TensorMap under_own_names(const TensorMap& stored) const {
    return renamed(stored, options_.from, std::bind_front(&Model::own_name, run_.data.model));
  }

  void load_adam_state(const std::optional<ForeignProgress>& progress,
                       const WeightMismatch& unfit) {
    const std::optional<AdamState> adam = source_->adam_state();
    if (!adam) lacks("state of Adam", "load.optimizer = false");
    const std::int64_t usual = progress ? progress->steps - progress->skipped_steps : 0;
    TensorMap steps;
    for (const auto& [name, mean] : adam->means) {
      steps[name] = at::scalar_tensor(adam->steps.contains(name) ? adam->steps.at(name) : usual);
    }
    TensorMap stored;
    const auto add = [&](const TensorMap& kind, const char* suffix) {
      for (const auto& [name, tensor] : under_own_names(kind)) {
        if (std::ranges::count(unfit.misshapen, name) > 0 || matches_any(options_.ignore, name)) {
          continue;
        }
        stored[name + suffix] = tensor;
      }
    };
    add(adam->means, ".exp_avg");
    add(adam->variances, ".exp_avg_sq");
    add(steps, ".step");

    const TensorMap whole = run_.data.optimizer->state();
    if (run_.data.optimizer->can_load_state() ||
        std::ranges::none_of(whole, [&](const auto& entry) {
          return entry.first.ends_with(".exp_avg_sq") && stored.contains(entry.first);
        })) {
      throw InputError(options_.from.string() +
                       ": it holds the state of Adam, which this run's optimizer does not have; "
                       "set load.optimizer = false");
    }
    const TensorMap state = stepper_.own_optimizer_state(whole);
    const Partition partition = run_.data.parallelism().updates().of_state(state);
    const WeightMismatch mismatch = compare_weights(partition.whole_shapes(state), stored);
    check_fit({.misshapen = mismatch.misshapen}, options_.from, options_.strict);
    if (!mismatch.missing.empty()) {
      log::info("These begin at zero: {}", brief_list(mismatch.missing));
    }
    partition.load(state, stored);
  }

  // What the other program did not count is worked out from this run's data and batch size.
  void set_clock(const ForeignProgress& saved) const {
    const Dataset& data = *run_.setup.train_data;
    const Progress& progress = run_.data.clock.progress();
    const BatchSize size = run_.setup.train.batch_size;
    const double length = typical_length(data);
    const double per_batch = static_cast<double>(size.count) / (size.in_tokens ? length : 1);
    const auto times = [](std::int64_t count, double factor) {
      return static_cast<std::int64_t>(
          std::min(std::round(static_cast<double>(count) * factor), 1e18));
    };

    Timestamp now{.batch = saved.steps,
                  .sample = saved.samples.value_or(times(saved.steps, per_batch))};
    now.token = saved.tokens.value_or(times(now.sample, length));
    now.epoch = saved.epochs.value_or(now.sample / data.size());
    now.sample_in_epoch =
        saved.samples_in_epoch.value_or(saved.epochs ? 0 : now.sample) % data.size();
    now.batch_in_epoch =
        static_cast<std::int64_t>(std::ceil(static_cast<double>(now.sample_in_epoch) / per_batch));
    now.token_in_epoch = times(now.sample_in_epoch, length);
    now.iteration = progress.epochs_per_iteration ? now.epoch / *progress.epochs_per_iteration : 0;
    now.epoch_in_iteration =
        now.epoch - (now.iteration * progress.epochs_per_iteration.value_or(0));

    const std::int64_t scheduled =
        std::min(saved.schedule_steps.value_or(saved.steps), saved.steps);
    run_.data.clock.take_over(now, saved.steps - scheduled);
    run_.data.step.take_over(saved.skipped_steps);
    if (progress.reached_max_duration()) {
      log::warning("{} has already trained for all of train.max_duration", options_.from.string());
    }
  }

  RunContext& run_;
  const Stepper& stepper_;
  const LoadOptions& options_;
  std::unique_ptr<ForeignCheckpoint> source_;
};

}  // namespace

LoadResult load_foreign(RunContext& run, const Stepper& stepper, const LoadOptions& options) {
  return ForeignLoader(run, stepper, options).load();
}

}  // namespace tactus::detail
