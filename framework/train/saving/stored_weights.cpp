#include "train/saving/stored_weights.h"

#include <ATen/ATen.h>

#include <algorithm>

#include "checkpoint/shard_files.h"
#include "interop/adapters/adapter_folder.h"
#include "interop/adapters/adapter_weights.h"
#include "interop/import/source.h"
#include "tactus/checkpoint/manifest.h"
#include "tactus/core/log.h"
#include "tactus/train/supports_lora.h"
#include "weights/weight_names.h"

namespace tactus::detail {
namespace {

// A run may train the rows of more tokens than the adapter that it begins with. Those stay as they
// are.
void add_own_token_rows(const Model& model, const AdapterConfig& stored, TensorMap& weights) {
  for (const auto& [name, own] : model.unique_parameters()) {
    if (!name.ends_with(kTokenRows)) continue;
    const std::vector<std::int64_t> ids = adapter_of(model)->tokens_in(name);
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

std::string weights_file_of(const Model& model) {
  return adapter_of(model) != nullptr ? kAdapterWeightsFile : kWeightsFile;
}

std::string stored_name_of(const Model& model, const std::string& weight) {
  const AdapterConfig* const adapter = adapter_of(model);
  if (adapter == nullptr) return weight;
  return std::string(kPeftPrefix) + weight.substr(adapter->unstored_prefix.size());
}

void add_adapter_files(const Model& model, FileMap& files) {
  const AdapterConfig* const adapter = adapter_of(model);
  if (adapter == nullptr) return;
  files.merge(adapter->files());
  if (const auto config = files.extract("config.json")) files[kMergedConfigFile] = config.mapped();
}

TensorMap read_weights(const Model& model, const std::filesystem::path& checkpoint) {
  if (adapter_of(model) != nullptr) return read_into_adapter(model, checkpoint);
  if (!is_adapter(checkpoint)) return read_stored_tensors(checkpoint, kWeightsFile);
  return renamed(open_source(checkpoint)->lazy_weights(), checkpoint,
                 std::bind_front(&Model::own_name, &model));
}

TensorMap read_into_adapter(const Model& model, const std::filesystem::path& source) {
  const std::filesystem::path folder = source_folder(source);
  if (!is_adapter(folder)) {
    throw InputError(source.string() +
                     ": it holds a whole model, and this run trains an adapter; to adapt that "
                     "model, give it as the model.from of a new run");
  }
  const AdapterConfig& own = *adapter_of(model);
  const AdapterConfig stored = AdapterConfig::read(folder);
  stored.base.check_same(own.base, folder);
  if (stored.base.checksum.empty() && stored.base.name != own.base.name) {
    log::warning("{} was made for the base {}, and this run's is {}", folder.string(),
                 stored.base.to_string(), own.base.to_string());
  }

  TensorMap weights = renamed(read_adapter_weights(folder, stored), folder,
                              std::bind_front(&Model::own_name, &model));
  for (auto& [name, weight] : weights) {
    if (name.ends_with(kLoraB)) weight = weight.to(at::kFloat) * (stored.scale() / own.scale());
  }
  add_own_token_rows(model, stored, weights);
  return weights;
}

}  // namespace tactus::detail
