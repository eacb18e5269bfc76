#include "interop/trainer/peft_adapter.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "checkpoint/adapter_files.h"
#include "checkpoint/holds.h"
#include "checkpoint/run_folder.h"
#include "core/strings.h"
#include "interop/adapters/adapter_folder.h"
#include "interop/adapters/adapter_weights.h"
#include "interop/import/renamed_modules.h"
#include "interop/import/source.h"
#include "tactus/core/log.h"
#include "tactus/train/model.h"
#include "weights/weight_names.h"

namespace tactus::detail {
namespace {

// A run may train the rows of more tokens than the adapter that it begins with. Those stay as they
// are.
void add_own_token_rows(const Model& model, const AdapterConfig& config,
                        const AdapterConfig& stored, TensorMap& weights) {
  for (const auto& [name, own] : model.unique_parameters()) {
    if (!name.ends_with(kTokenRows)) continue;
    const std::vector<std::int64_t> ids = config.tokens_in(name);
    const std::vector<std::int64_t> stored_ids =
        weights.contains(name) ? stored.tokens_in(name) : std::vector<std::int64_t>();
    if (stored_ids == ids) continue;
    if (own.size(0) != std::ssize(ids) || own.is_meta()) {
      throw InputError("a sharded run cannot load an adapter that has the rows of other tokens");
    }
    const at::Tensor rows = own.detach().to(at::kCPU).clone();
    for (std::int64_t row = 0; row < std::ssize(ids); ++row) {
      const auto found = std::ranges::find(stored_ids, ids[row]);
      if (found != stored_ids.end()) rows[row].copy_(weights[name][found - stored_ids.begin()]);
    }
    weights[name] = rows;
  }
}

}  // namespace

std::string PeftAdapter::stored_name(const std::string& weight) const {
  return std::string(kPeftPrefix) +
         name_in_transformers(weight).substr(config_.unstored_prefix.size());
}

void PeftAdapter::describe(FileMap& files) const {
  files.merge(config_.files());
  if (const auto config = files.extract("config.json")) files[kMergedConfigFile] = config.mapped();
}

TensorMap PeftAdapter::read(const Model& model, const std::filesystem::path& source) const {
  const std::filesystem::path folder = source_folder(source);
  if (!is_adapter(folder)) {
    throw InputError(source.string() +
                     ": it holds a whole model, and this run trains an adapter; to adapt that "
                     "model, give it as the model.from of a new run");
  }
  const AdapterConfig stored = AdapterConfig::read(folder);
  stored.base.check_same(config_.base, folder);
  if (stored.base.checksum.empty() && stored.base.name != config_.base.name) {
    log::warning("{} was made for the base {}, and this run's is {}", folder.string(),
                 stored.base.to_string(), config_.base.to_string());
  }

  TensorMap weights = renamed(read_adapter_weights(folder, stored), folder,
                              std::bind_front(&Model::own_name, &model));
  for (auto& [name, weight] : weights) {
    if (name.ends_with(kLoraB)) weight = weight.to(at::kFloat) * (stored.scale() / config_.scale());
  }
  add_own_token_rows(model, config_, stored, weights);
  return weights;
}

// Only a run's checkpoints are rotated.
void PeftAdapter::keep_base_for(const RunFolder& run) const {
  const ModelSource source{config_.base.name};
  const std::filesystem::path base = config_.base.name;
  if (!matches("checkpoint-[0-9]*", base.filename()) || !source.is_at_hand()) return;
  if (source.is_in_bucket()) {
    const std::filesystem::path copy = source.locate(ModelSource::Need::Weights);
    if (is_checkpoint(copy)) copy_as_spare(copy, run.path());
  } else if (is_checkpoint(base)) {
    hold_base(base, run.path(), run.id());
  }
}

}  // namespace tactus::detail
