#include "tactus/pretrained/adapter_folder.h"

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/json.h"
#include "tactus/core/strings.h"
#include "tactus/pretrained/formats.h"
#include "tactus/pretrained/model_files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

TensorMap stored_adapter_weights(const fs::path& folder) {
  const auto [safetensors, pickle] = kAdapterWeightFiles;
  if (fs::exists(folder / safetensors)) return open_safetensors(folder / safetensors)->weights();
  if (fs::exists(folder / pickle)) return open_torch(folder / pickle)->weights();
  throw InputError(std::format("{}: it has no {}", folder.string(), safetensors));
}

std::string without_peft_wrappers(std::string name) {
  if (name.starts_with(kPeftPrefix)) name.erase(0, kPeftPrefix.size());
  std::vector<std::string> steps = split(name, '.');
  std::erase(steps, "base_layer");
  return join(steps, ".");
}

void check_factors(const TensorMap& weights, std::int64_t rank, const fs::path& folder) {
  for (const auto& [name, weight] : weights) {
    const auto refuse = [&](std::string_view cause) {
      throw InputError(std::format("{}: {} {}", folder.string(), name, cause));
    };
    const std::size_t suffix = name.find(".lora_");
    if (suffix == std::string::npos) continue;
    const std::string_view factor = std::string_view(name).substr(suffix);
    if (factor != kLoraA && factor != kLoraB) {
      refuse("is not supported; only the factors lora_A and lora_B of linear layers are");
    }
    if (!weights.contains(name.substr(0, suffix).append(factor == kLoraA ? kLoraB : kLoraA))) {
      refuse("lacks its other factor");
    }
    if (weight.dim() != 2 || weight.size(factor == kLoraA ? 0 : 1) != rank) {
      refuse(std::format("is not of rank {}, as {} says", rank, kAdapterConfigFile));
    }
  }
}

// PEFT does not record it, but the last layer is the smallest matrix that was saved whole.
std::int64_t class_count(const TensorMap& weights) {
  std::vector<std::int64_t> rows;
  for (const auto& [name, weight] : weights) {
    if (weight.dim() == 2 && name.find(".lora_") == std::string::npos) {
      rows.push_back(weight.size(0));
    }
  }
  return rows.empty() ? 0 : std::ranges::min(rows);
}

// The base's config.json, with the head that the adapter brings.
ModelDescription::File merged_config(const fs::path& folder, const AdapterConfig& adapter,
                                     const ModelDescription& base) {
  nlohmann::json config = base.json("config.json");
  if (!adapter.model_class.empty()) config["architectures"] = {adapter.model_class};
  const std::int64_t classes = adapter.model_class.ends_with("Classification")
                                   ? class_count(read_adapter_weights(folder, adapter))
                                   : 0;
  if (classes > 0 && classes != std::ssize(base.labels())) {
    for (const char* const key : {"id2label", "label2id", "problem_type"}) config.erase(key);
    config["num_labels"] = classes;
  }
  return {base.at("config.json").origin, json_text(config)};
}

}  // namespace

bool is_adapter(const fs::path& folder) {
  const auto has = [&](const char* file) { return fs::exists(folder / file); };
  return !folder.empty() && has(kAdapterConfigFile) && std::ranges::none_of(kUsualWeightFiles, has);
}

TensorMap read_adapter_weights(const fs::path& folder, const AdapterConfig& config) {
  TensorMap weights;
  for (const auto& [name, weight] : stored_adapter_weights(folder)) {
    weights[without_peft_wrappers(name)] = weight;
  }
  check_factors(weights, config.rank, folder);
  return weights;
}

ModelDescription describe_adapter(const fs::path& folder) {
  const AdapterConfig config = AdapterConfig::read(folder);
  ModelDescription description;
  const bool is_complete = fs::exists(folder / kMergedConfigFile);
  if (is_complete) description.add_file("config.json", folder / kMergedConfigFile);
  const ModelDescription base =
      is_complete ? ModelDescription() : describe_source(base_of_adapter(folder, config));
  if (base.has("config.json") && !fs::exists(folder / "config.json")) {
    description.add("config.json", merged_config(folder, config, base));
  }
  add_description(description, folder);
  for (const auto& [name, file] : base.files()) description.add(name, file);
  return description;
}

ModelSource base_of_adapter(const fs::path& folder, const AdapterConfig& config) {
  ModelSource base = config.base.source(folder);
  if (!is_adapter(source_folder(base))) return base;
  throw InputError(std::format("{}: its base {} is an adapter too, which is not supported",
                               folder.string(), base.to_string()));
}

ModelSource base_to_load(const fs::path& checkpoint, const ModelSource& from) {
  if (!is_adapter(checkpoint)) return from;
  const BaseModel base = AdapterConfig::read(checkpoint).base;
  const bool is_pinned = !base.checksum.empty() && (from.empty() || base.is_version_of(from));
  return is_pinned ? base.source(checkpoint) : from;
}

}  // namespace tactus::detail
