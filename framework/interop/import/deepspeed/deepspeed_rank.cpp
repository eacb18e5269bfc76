#include "interop/import/deepspeed/deepspeed_rank.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include <format>

#include "interop/import/deepspeed/master_weights.h"
#include "interop/import/torch_state.h"
#include "interop/import/torch_tensor_reader.h"
#include "tactus/core/log.h"

namespace tactus::detail {

DeepSpeedRank::DeepSpeedRank(const DeepSpeedFiles& files, const DeepSpeedRank* first)
    : model_files_(files.models),
      model_(files.models.at(0)),
      shared_(first != nullptr ? first->shared_ : &root()["shared_params"]) {
  if (!files.optimizers.empty()) {
    zero_.emplace(files.optimizers, root()["param_shapes"]);
  } else if (model_.path().filename().string().starts_with("zero_")) {
    model_.fail("ZeRO 3 keeps the weights in *_optim_states.pt, and the folder has none");
  } else if (!root()["param_shapes"].is_none()) {
    log::warning(
        "{} has no *_optim_states.pt, so the weights are as the model had them, not in "
        "the optimizer's fp32",
        model_.path().parent_path().string());
  }
}

TensorMap DeepSpeedRank::weights() {
  if (!zero_) {
    TensorMap all = read_state_dict(model_, root()["module"]);
    if (all.empty()) model_.fail("it has no weights under \"module\"");
    use_master_weights(model_, root()["optimizer"], all);
    return all;
  }
  TensorMap all = zero_->weights();
  if (zero_->is_stage_3()) add_frozen_fragments(all);
  add_shared(all);
  // Buffers, and before stage 3 the frozen weights.
  TorchTensorReader reader(model_);
  for (const auto& [key, value] : root()["module"].members()) {
    const std::string name(key->text.substr(0, 1024));
    if (all.contains(name) || !TorchFile::is_tensor(*value)) continue;
    const at::Tensor tensor = reader.read(*value, name);
    if (tensor.numel() > 0) {
      all[name] = tensor.is_floating_point() ? tensor.to(at::kFloat) : tensor;
    }
  }
  add_shared(all);
  return all;
}

std::optional<ForeignProgress> DeepSpeedRank::progress() {
  const std::optional<std::int64_t> steps = count_in(model_, root()["global_steps"]);
  if (!steps) return {};
  ForeignProgress progress{
      .steps = *steps,
      .samples = count_in(model_, root()["global_samples"]),
      .skipped_steps = count_in(model_, root()["skipped_steps"]).value_or(0),
      .schedule_steps = count_in(model_, root()["lr_scheduler"]["last_epoch"]),
      .user_state = other_members(
          root(),
          {"module", "buffer_names", "optimizer", "param_shapes", "frozen_param_shapes",
           "frozen_param_fragments", "shared_params", "lr_scheduler", "data_sampler", "random_ltd",
           "sparse_tensor_module_names", "csr_tensor_module_names", "skipped_steps", "global_steps",
           "global_samples", "dp_world_size", "mp_world_size", "ds_config", "ds_version"})};
  // DeepSpeed's own schedules count from -1.
  if (const auto last = root()["lr_scheduler"]["last_batch_iteration"].whole_number()) {
    progress.schedule_steps = std::clamp<std::int64_t>(*last, -1, *steps) + 1;
  }
  return progress;
}

std::optional<AdamState> DeepSpeedRank::adam_state() {
  if (!zero_) return read_adam_state(model_, root()["optimizer"], root()["module"]);
  AdamState state{zero_->moments("exp_avg"), zero_->moments("exp_avg_sq")};
  if (state.means.empty() || state.variances.empty()) return {};
  if (const std::optional<std::int64_t> step = zero_->step()) {
    for (const auto& [name, mean] : state.means) state.steps[name] = *step;
  }
  return state;
}

void DeepSpeedRank::add_frozen_fragments(TensorMap& all) {
  const std::vector<Pickled::Member> frozen = root()["frozen_param_shapes"].members();
  if (frozen.empty()) return;
  std::vector<TensorMap> ranks;
  for (const std::filesystem::path& path : model_files_) {
    TorchFile file(path);
    ranks.push_back(read_state_dict(file, file.root()["frozen_param_fragments"]));
  }
  for (const auto& [key, listed] : frozen) {
    const std::string name(key->text.substr(0, 1024));
    std::vector<at::Tensor> pieces = {at::empty({0})};
    for (TensorMap& fragments : ranks) {
      if (auto node = fragments.extract(name)) pieces.push_back(node.mapped().flatten());
    }
    const at::Tensor flat = at::cat(pieces).to(at::kFloat);
    try {
      const TensorLayout layout{element_type_of(at::kByte), listed->whole_numbers()};
      if (layout.byte_count() > flat.numel()) {
        throw Malformed("the fragment of a rank is missing");
      }
      all[name] = flat.narrow(0, 0, layout.byte_count()).view(layout.shape);
    } catch (const Malformed& error) {
      model_.fail(std::format("cannot merge the frozen {}: {}", name, error.what()));
    }
  }
}

// Older versions do not list them, but the module's own tensors show it.
std::vector<Pickled::Member> DeepSpeedRank::aliases_in_module() {
  std::vector<Pickled::Member> pairs;
  std::map<std::tuple<std::string_view, std::int64_t, std::int64_t>, const Pickled*> first_names;
  for (const auto& [key, value] : root()["module"].members()) {
    if (!TorchFile::is_tensor(*value)) continue;
    const TensorView view = model_.view_of(*value, key->text);
    const auto [first, is_new] =
        first_names.try_emplace({view.storage, view.offset, view.layout.byte_count()}, key);
    if (!is_new && view.layout.byte_count() > 0) pairs.emplace_back(key, first->second);
  }
  return pairs;
}

void DeepSpeedRank::add_shared(TensorMap& all) {
  std::vector<Pickled::Member> pairs = shared_->members();
  if (pairs.empty() && zero_ && !zero_->is_stage_3()) pairs = aliases_in_module();
  if (shared_->kind == Pickled::Kind::List) {
    for (const Pickled* const pair : shared_->items) {
      pairs.emplace_back(&pair->item(0), &pair->item(1));
    }
  }
  for (const auto& [alias, original] : pairs) {
    if (const auto found = all.find(original->text); found != all.end()) {
      all[std::string(alias->text.substr(0, 1024))] = found->second;
    }
  }
}

}  // namespace tactus::detail
