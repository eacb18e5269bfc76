#include "interop/adapters/adapter_weights.h"

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <format>

#include "core/json.h"
#include "core/strings.h"
#include "interop/adapters/adapter_folder.h"
#include "interop/adapters/adapter_keys.h"
#include "interop/adapters/token_layers.h"
#include "interop/import/formats.h"
#include "interop/import/renamed_modules.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFactorStart = ".lora_";

TensorMap stored_adapter_weights(const fs::path& folder) {
  const auto [safetensors, pickle] = kAdapterWeightFiles;
  if (fs::exists(folder / safetensors)) return open_safetensors(folder / safetensors)->weights();
  if (fs::exists(folder / pickle)) return open_torch(folder / pickle)->weights();
  throw InputError(std::format("{}: it has no {}", folder.string(), safetensors));
}

// Empty for what PEFT stores a second time, or leaves unused, when it saves resized embeddings.
std::string without_peft_wrappers(std::string name) {
  if (name.starts_with(kPeftPrefix)) name.erase(0, kPeftPrefix.size());
  if (matches_any({"*.original_module.*", "*.modules_to_save.weight", "*.modules_to_save.bias"},
                  name)) {
    return {};
  }
  std::vector<std::string> steps = split(name, '.');
  if (std::erase(steps, "base_layer") > 0) std::erase(steps, "token_adapter");
  return join(steps, ".");
}

// The cause of a refusal, or nothing.
std::string flaw_of_factor(const std::string& name, const TensorMap& weights, std::int64_t rank) {
  const std::string module = name.substr(0, name.find(kFactorStart));
  const std::string_view factor = std::string_view(name).substr(module.size());
  for (const auto& [a, b] : {std::pair(kLoraA, kLoraB), {kLoraEmbeddingA, kLoraEmbeddingB}}) {
    if (factor != a && factor != b) continue;
    if (!weights.contains(module + std::string(factor == a ? b : a))) {
      return "lacks its other factor";
    }
    const at::Tensor& weight = weights.at(name);
    if (weight.dim() == 2 && weight.size(factor == a ? 0 : 1) == rank) return {};
    return std::format("is not of rank {}, as {} says", rank, kAdapterConfigFile);
  }
  return "is not supported; only the factors A and B of linear layers and embeddings are";
}

std::string flaw_of_token_rows(const std::string& name, const at::Tensor& rows,
                               const AdapterConfig& config) {
  if (!name.ends_with(kTokenRows)) return "is not supported";
  if (rows.dim() == 2 && rows.size(0) == std::ssize(config.tokens_in(name))) return {};
  return std::format("does not have a row for each of trainable_token_indices in {}",
                     kAdapterConfigFile);
}

// PEFT leaves them out too. Tactus writes none.
void drop_untargeted_factors(TensorMap& weights, const fs::path& folder) {
  const fs::path file = folder / kAdapterConfigFile;
  const nlohmann::json stored = read_json_object(file);
  std::erase_if(weights, [&](const auto& entry) {
    const std::size_t factor = entry.first.find(kFactorStart);
    return factor != std::string::npos && !is_targeted(stored, entry.first.substr(0, factor), file);
  });
}

}  // namespace

TensorMap read_adapter_weights(const fs::path& folder, const AdapterConfig& config) {
  TensorMap weights;
  for (const auto& [name, weight] : stored_adapter_weights(folder)) {
    if (const std::string own = without_peft_wrappers(name); !own.empty()) weights[own] = weight;
  }
  for (const auto& [name, weight] : weights) {
    if (is_whole_weight(name)) continue;
    const std::string flaw = name.find(kFactorStart) != std::string::npos
                                 ? flaw_of_factor(name, weights, config.rank)
                                 : flaw_of_token_rows(name, weight, config);
    if (!flaw.empty()) throw InputError(std::format("{}: {} {}", folder.string(), name, flaw));
  }
  if (config.base.checksum.empty()) drop_untargeted_factors(weights, folder);
  TensorMap as_stored;
  for (const auto& [name, weight] : weights) as_stored[name_in_checkpoints(name)] = weight;
  return as_stored;
}

bool is_whole_weight(const std::string& name) {
  return !matches_any({"*.lora_*", "*.token_adapter.*"}, name);
}

bool unties_embeddings(const AdapterConfig& config, const TensorMap& weights) {
  if (matches_any({"*Classification", "*QuestionAnswering"}, config.model_class)) return false;
  bool unties = false;
  std::vector<std::int64_t> tokens_in;
  std::vector<std::int64_t> tokens_out;
  for (const auto& [name, weight] : weights) {
    const bool is_input = is_of_word_embeddings(name);
    if ((!is_input && !is_of_output_layer(name)) || weight.dim() != 2) continue;
    if (name.ends_with(kTokenRows)) {
      (is_input ? tokens_in : tokens_out) = config.tokens_in(name);
    } else if (!is_whole_weight(name) || config.is_of_saved_module(name)) {
      // PEFT keeps the tie only for layers of these two names.
      if (config.ensure_weight_tying && matches_any({"*embed_tokens.*", "lm_head.*"}, name)) {
        return false;
      }
      unties = true;
    }
  }
  return unties || (!tokens_out.empty() && tokens_out != tokens_in);
}

}  // namespace tactus::detail
