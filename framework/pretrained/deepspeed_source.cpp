// A tag's folder has mp_rank_00_model_states.pt, or in ZeRO's stage 3 one such file for each rank.
// With ZeRO it also has an *_optim_states.pt for each rank.
#include <ATen/ops/cat.h>

#include <format>

#include <ATen/ops/empty.h>

#include "tactus/core/errors.h"
#include "tactus/core/glob.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/pretrained/formats.h"
#include "tactus/pretrained/master_weights.h"
#include "tactus/pretrained/torch_state.h"
#include "tactus/pretrained/zero_shards.h"
#include "tactus/weights/tensor_reading.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> in_order_of_rank(const fs::path& folder, const char* pattern) {
  std::vector<fs::path> files = entries_matching(folder, pattern);
  std::ranges::sort(files, {},
                    [](const fs::path& file) { return std::pair(file.native().size(), file); });
  for (std::size_t rank = 0; rank < files.size(); ++rank) {
    if (files[rank].filename().string().find(std::format("_rank_{}_mp", rank)) !=
        std::string::npos) {
      continue;
    }
    throw InputError(
        std::format("{}: the {} of rank {} is missing", folder.string(), pattern, rank));
  }
  return files;
}

[[noreturn]] void refuse_model_parallelism(const fs::path& file) {
  throw InputError(file.string() +
                   ": the weights are split by model parallelism (tensor, pipeline or expert), "
                   "which Tactus cannot merge; merge them with the program that trained them");
}

fs::path model_file_in(const fs::path& folder) {
  for (const fs::path& file : entries_matching(folder, "*_states.pt")) {
    const std::string name = file.filename();
    if (!matches("*mp_rank_00_*", name) || matches_any({"layer_*", "exp*"}, name)) {
      refuse_model_parallelism(file);
    }
  }
  const fs::path whole = folder / "mp_rank_00_model_states.pt";
  return fs::exists(whole) ? whole : folder / "zero_pp_rank_0_mp_rank_00_model_states.pt";
}

class DeepSpeedSource final : public Source {
 public:
  explicit DeepSpeedSource(const fs::path& folder)
      : folder_(folder), model_(model_file_in(folder)) {
    if (root()["mp_world_size"].integer > 1) refuse_model_parallelism(model_.path());
    const std::vector<fs::path> shards = in_order_of_rank(folder, "*_optim_states.pt");
    if (!shards.empty()) {
      zero_.emplace(shards, root()["param_shapes"]);
    } else if (model_.path().filename().string().starts_with("zero_")) {
      model_.fail("ZeRO 3 keeps the weights in *_optim_states.pt, and the folder has none");
    } else if (!root()["param_shapes"].is_none()) {
      log::warning(
          "{} has no *_optim_states.pt, so the weights are as the model had them, not in "
          "the optimizer's fp32",
          folder.string());
    }
  }

  Format format() const override { return Format::DeepSpeed; }

  TensorMap weights() override {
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

  std::optional<ForeignProgress> progress() override {
    const std::optional<std::int64_t> steps = count_in(model_, root()["global_steps"]);
    if (!steps) return {};
    ForeignProgress progress{
        .steps = *steps,
        .samples = count_in(model_, root()["global_samples"]),
        .skipped_steps = count_in(model_, root()["skipped_steps"]).value_or(0),
        .schedule_steps = count_in(model_, root()["lr_scheduler"]["last_epoch"]),
        .user_state = other_members(
            root(), {"module", "buffer_names", "optimizer", "param_shapes", "frozen_param_shapes",
                     "frozen_param_fragments", "shared_params", "lr_scheduler", "data_sampler",
                     "random_ltd", "sparse_tensor_module_names", "csr_tensor_module_names",
                     "skipped_steps", "global_steps", "global_samples", "dp_world_size",
                     "mp_world_size", "ds_config", "ds_version"})};
    // DeepSpeed's own schedules count from -1.
    if (const auto last = root()["lr_scheduler"]["last_batch_iteration"].whole_number()) {
      progress.schedule_steps = std::clamp<std::int64_t>(*last, -1, *steps) + 1;
    }
    return progress;
  }

  std::optional<AdamState> adam_state() override {
    if (!zero_) return read_adam_state(model_, root()["optimizer"], root()["module"]);
    AdamState state{zero_->moments("exp_avg"), zero_->moments("exp_avg_sq")};
    if (state.means.empty() || state.variances.empty()) return {};
    if (const std::optional<std::int64_t> step = zero_->step()) {
      for (const auto& [name, mean] : state.means) state.steps[name] = *step;
    }
    return state;
  }

 private:
  const Pickled& root() const { return model_.root(); }

  void add_frozen_fragments(TensorMap& all) {
    const std::vector<Pickled::Member> frozen = root()["frozen_param_shapes"].members();
    if (frozen.empty()) return;
    std::vector<TensorMap> ranks;
    for (const fs::path& path : in_order_of_rank(folder_, "zero_pp_*_model_states.pt")) {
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
  std::vector<Pickled::Member> aliases_in_module() {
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

  void add_shared(TensorMap& all) {
    std::vector<Pickled::Member> pairs = root()["shared_params"].members();
    if (pairs.empty() && zero_ && !zero_->is_stage_3()) pairs = aliases_in_module();
    if (root()["shared_params"].kind == Pickled::Kind::List) {
      for (const Pickled* const pair : root()["shared_params"].items) {
        pairs.emplace_back(&pair->item(0), &pair->item(1));
      }
    }
    for (const auto& [alias, original] : pairs) {
      if (const auto found = all.find(original->text); found != all.end()) {
        all[std::string(alias->text.substr(0, 1024))] = found->second;
      }
    }
  }

  fs::path folder_;
  TorchFile model_;
  std::optional<ZeroShards> zero_;
};

}  // namespace

std::unique_ptr<Source> open_deepspeed(const fs::path& folder) {
  return std::make_unique<DeepSpeedSource>(folder);
}

}  // namespace tactus::detail
