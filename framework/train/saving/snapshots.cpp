#include "train/saving/snapshots.h"

#include <format>

#include "checkpoint/adapter_files.h"
#include "checkpoint/shard_files.h"
#include "checkpoint/snapshot.h"
#include "core/json.h"
#include "core/strings.h"
#include "optim/lazy_state.h"
#include "tactus/core/log.h"
#include "tactus/train/saved_state.h"
#include "train/adapter.h"
#include "train/saving/component_state.h"
#include "train/saving/generators.h"
#include "train/saving/interop.h"
#include "train/setup/algorithm_checks.h"
#include "weights/lazy_tensor.h"
#include "weights/weight_names.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// The model has just been given `stored`, which are the averages if there are `trained` weights.
void restore_trained_weights(RunContext& run, const json& saved, const TensorMap& stored,
                             const TensorMap& trained, const LoadOptions& options) {
  const TensorMap weights = run.data.model->weights();
  const Partition& partition = run.data.parallelism().weights();
  const std::string averager = saved.value("averaged_by", "");
  if (options.clock && !averager.empty() && averager == averager_among(run.setup.algorithms)) {
    TensorMap& averages = run.data.model_state.averages();
    TensorMap rounded;
    for (const auto& [name, weight] : weights) {
      if (!trained.contains(name)) continue;
      averages[name] = weight.detach().clone();
      const auto found = stored.find(name);
      if (found != stored.end() && found->second.element_size() > weight.element_size()) {
        rounded[name] = averages[name] = averages[name].to(found->second.scalar_type());
      }
    }
    partition.load(rounded, stored, options.ignore);
  }
  partition.load(weights, trained, options.ignore);
}

bool holds_adapter(const std::filesystem::path& checkpoint) {
  return std::filesystem::exists(checkpoint / kAdapterWeightsFile);
}

// A weight that was not loaded leaves its optimizer state behind too.
std::vector<std::string> optimizer_ignores(std::vector<std::string> names,
                                           const WeightMismatch& mismatch) {
  for (const auto* kind : {&mismatch.missing, &mismatch.unexpected, &mismatch.misshapen}) {
    names.insert(names.end(), kind->begin(), kind->end());
  }
  for (std::string& name : names) name += ".*";
  return names;
}

void restore_optimizer(RunContext& run, const Stepper& stepper,
                       const std::filesystem::path& checkpoint,
                       const std::vector<std::string>& ignore, bool strict) {
  Optimizer& optimizer = *run.data.optimizer;
  const Parallelism& parallelism = run.data.parallelism();
  const std::filesystem::path file = checkpoint / kOptimizerFile;
  TensorMap stored = stepper.own_optimizer_state(read_stored_tensors(checkpoint, kOptimizerFile));
  std::erase_if(stored, [&](const auto& entry) { return matches_any(ignore, entry.first); });

  if (optimizer.can_load_state()) {
    const Partition of_stored = parallelism.updates().of_state(stored);
    TensorMap parts;
    for (const auto& [name, whole] : stored) {
      parts[name] = of_stored.part_of(name, whole, c10::kCPU);
    }
    try {
      optimizer.load_state(parts);
    } catch (const InputError& error) {
      throw InputError(std::format("{} does not fit this run: {}", file.string(), error.what()));
    }
  } else {
    make_lazy_state(optimizer, parallelism.tensors_to_update(), stored);
  }
  const TensorMap state = stepper.own_optimizer_state(optimizer.state());
  const Partition of_state = parallelism.updates().of_state(state);
  check_fit(compare_weights(of_state.whole_shapes(state), stored, ignore), file, strict);
  if (!optimizer.can_load_state()) of_state.load(state, stored);
}

}  // namespace

void check_fit(const WeightMismatch& mismatch, const std::filesystem::path& file, bool strict) {
  if (mismatch.empty()) return;
  const std::string message =
      std::format("{} does not fit this run: {}", file.string(), mismatch.describe());
  if (strict) throw InputError(message);
  log::warning("{}", message);
}

TensorMap read_weights(const Model& model, const std::filesystem::path& checkpoint) {
  if (const Adapter* const adapter = adapter_of(model)) return adapter->read(model, checkpoint);
  if (!holds_adapter(checkpoint)) return read_stored_tensors(checkpoint, kWeightsFile);
  return renamed(interop(checkpoint).open(checkpoint, {})->lazy_weights(), checkpoint,
                 std::bind_front(&Model::own_name, &model));
}

json read_saved_state(const std::filesystem::path& checkpoint) {
  json state = read_json_object(checkpoint / kStateFile);
  decode_floats(state);
  return state;
}

LoadResult restore(RunContext& run, Stepper& stepper, const std::filesystem::path& checkpoint,
                   const LoadOptions& options) {
  const bool has_all = !read_manifest(checkpoint).weights_only;
  // A Trainer without training data has no use for an optimizer.
  const bool with_optimizer =
      options.optimizer && !options.weights_only && run.setup.has_training_data();
  if (with_optimizer && !has_all) {
    throw InputError(
        checkpoint.string() +
        ": it holds weights only; take them with load.from and load.weights_only = true");
  }
  const Model& model = *run.data.model;
  if (holds_adapter(checkpoint) && adapter_of(model) == nullptr && !options.weights_only) {
    throw InputError(checkpoint.string() +
                     ": it holds an adapter, and this run has no algorithm \"lora\"; to train the "
                     "merged model, give it as the model.from of a new run");
  }
  const json saved = read_saved_state(checkpoint);
  const TensorMap weights = without_base(model, model.weights());
  const TensorMap stored_weights = read_weights(model, checkpoint);
  const Partition& partition = run.data.parallelism().weights();
  LoadResult result{
      checkpoint, saved.at("user"),
      compare_weights(partition.whole_shapes(weights), stored_weights, options.ignore)};
  check_fit(result.mismatch,
            checkpoint / (holds_adapter(checkpoint) ? kAdapterWeightsFile : kWeightsFile),
            options.strict);

  if (with_optimizer) {
    restore_optimizer(run, stepper, checkpoint, optimizer_ignores(options.ignore, result.mismatch),
                      options.strict);
  }
  partition.load(weights, stored_weights, options.ignore);
  run.data.model_state.averages().clear();
  if (run.setup.recipe.scored_run) run.data.clock.load_time(saved);
  if (options.weights_only) return result;

  run.data.user_state = result.user_state;
  if (options.clock) {
    run.data.load(saved, run.fingerprints);
    if (run.setup.train_data) run.data.clock.fit_to_epoch_of(run.setup.train_data->size());
    stepper.load(saved);
  }
  if (!has_all) return result;

  TensorMap tensors = read_stored_tensors(checkpoint, kStateTensorsFile);
  restore_trained_weights(run, saved, stored_weights, tensors_under(tensors, kTrainedPrefix),
                          options);
  if (options.clock) {
    std::erase_if(tensors,
                  [](const auto& entry) { return entry.first.starts_with(kTrainedPrefix); });
    tensors = materialized(std::move(tensors));
    restore_components(run, saved.at("components"), tensors);
    restore_rank_states(run, tensors, saved.at("processes"));
    restore_generators(run, tensors);
  }
  return result;
}

}  // namespace tactus::detail
