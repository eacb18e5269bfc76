#include "train/saving/capture.h"

#include <ATen/Parallel.h>

#include <utility>

#include "checkpoint/adapter_files.h"
#include "checkpoint/shard_files.h"
#include "core/json.h"
#include "tactus/core/version.h"
#include "tactus/train/module_files.h"
#include "tactus/train/saved_state.h"
#include "train/adapter.h"
#include "train/saving/component_state.h"
#include "train/saving/generators.h"
#include "train/saving/snapshots.h"
#include "train/setup/algorithm_checks.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

json describe(const RunContext& run) {
  const StateData& data = run.data;
  json state = {{"written_by", version()},
                {"processes", data.group->size()},
                {"threads", at::get_num_threads()},
                {"seed", run.setup.run.seed},
                {"fingerprints", run.fingerprints},
                {"next_lr_factor", run.lr_factor()},
                {"averaged_by",
                 data.model_state.averages().empty() ? "" : averager_among(run.setup.algorithms)},
                {"components", json::object()}};
  state.update(data.to_json());
  return state;
}

class Capture {
 public:
  Capture(const RunContext& run, const Stepper& stepper, CaptureOptions options)
      : run_(run), data_(run.data), model_(*data_.model), stepper_(stepper), options_(options) {}

  Snapshot take() {
    add_weights();
    if (!options_.weights_only) {
      add_optimizer();
      add_local_states();
    }
    if (data_.group->is_first()) add_descriptions();
    return std::move(snapshot_);
  }

 private:
  using Rename = std::function<std::string(const std::string&)>;

  void store(const std::string& file, const std::string& key, const at::Tensor& tensor,
             const std::string& name) {
    const at::Tensor copy = detached_copy({{key, tensor}}).at(key);
    snapshot_.tensor_files[file][key] = copy;
    if (!buffers_.contains(name)) snapshot_.finite.emplace_back(name, copy);
  }

  // If any of the tensors is in shards then all are, so that no file has only some of a model.
  void add(const std::string& file, const TensorMap& parts, const Partition& partition,
           const Rename& stored_name = std::identity()) {
    const ProcessGroup& world = *data_.group;
    if (options_.in_shards && !partition.empty()) {
      for (const auto& [name, part] : parts) {
        for (const Shard& shard : partition.shards_to_save(name, part)) {
          store(shard_file_name(world.rank()), shard_key(file, stored_name(name), shard),
                shard.tensor, name);
        }
      }
      return;
    }
    if (world.is_first()) snapshot_.tensor_files.try_emplace(file);
    for (const auto& [name, part] : parts) {
      const at::Tensor whole = partition.whole(name, part);
      if (world.is_first()) store(file, stored_name(name), whole, name);
    }
  }

  void add_weights() {
    TensorMap weights = without_base(model_, model_.weights());
    TensorMap trained;
    for (const auto& [name, average] : data_.model_state.averages()) {
      trained[name] = std::exchange(weights.at(name), average);
    }
    const Partition& partition = data_.parallelism().weights();
    if (adapter_ != nullptr) {
      add(kAdapterWeightsFile, weights, partition,
          std::bind_front(&Adapter::stored_name, adapter_));
    } else {
      add(kWeightsFile, weights, partition);
    }
    if (options_.weights_only) return;
    add(kStateTensorsFile, trained, partition,
        [](const std::string& name) { return kTrainedPrefix + name; });
  }

  void add_optimizer() {
    const TensorMap state = stepper_.own_optimizer_state(data_.optimizer->state());
    if (data_.optimizer->can_update_parts()) {
      add(kOptimizerFile, state, data_.parallelism().updates().of_state(state));
      return;
    }
    // A user's optimizer may keep any tensors in any process.
    TensorMap all = data_.group->collect(state, data_.device);
    for (const auto& [name, tensor] : all) snapshot_.finite.emplace_back(name, tensor);
    if (data_.group->is_first()) snapshot_.tensor_files[kOptimizerFile] = std::move(all);
  }

  // Each process's generators, and what its components store for each rank.
  void add_local_states() {
    TensorMap local = generator_states(run_);
    local.merge(capture_rank_states(run_));
    TensorMap all = data_.group->collect(local, c10::kCPU);
    if (data_.group->is_first()) snapshot_.tensor_files[kStateTensorsFile].merge(all);
  }

  void add_descriptions() {
    FileMap& files = snapshot_.files = model_.files();
    if (const auto* const exporter = dynamic_cast<const ExportsWeights*>(&model_)) {
      const auto weights = snapshot_.tensor_files.find(kWeightsFile);
      if (weights != snapshot_.tensor_files.end()) files.merge(exporter->exported(weights->second));
    }
    if (model_.tokenizer() != nullptr) files.merge(model_.tokenizer()->files());
    const std::string& recipe = run_.setup.recipe.text;
    if (!recipe.empty()) files[kRecipeFile] = recipe;
    if (run_.setup.recipe.annotate) run_.setup.recipe.annotate(files);
    if (adapter_ != nullptr) adapter_->describe(files);

    json state = describe(run_);
    state.update(stepper_.to_json());
    if (!options_.weights_only) {
      TensorMap tensors;
      capture_components(run_, state["components"], tensors);
      snapshot_.tensor_files[kStateTensorsFile].merge(detached_copy(tensors));
    }
    encode_floats(state);
    files[kStateFile] = json_text(state);
  }

  const RunContext& run_;
  const StateData& data_;
  const Model& model_;
  const Stepper& stepper_;
  CaptureOptions options_;
  const Adapter* adapter_ = adapter_of(model_);
  const TensorMap buffers_ = model_.unique_buffers();
  Snapshot snapshot_;
};

}  // namespace

bool capture_needs_everyone(const StateData& data, bool weights_only) {
  return data.group->size() > 1 && (!weights_only || data.parallelism().shards_model());
}

Snapshot capture(const RunContext& run, const Stepper& stepper, CaptureOptions options) {
  return Capture(run, stepper, options).take();
}

}  // namespace tactus::detail
