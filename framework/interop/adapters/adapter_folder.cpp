#include "interop/adapters/adapter_folder.h"

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <format>
#include <ranges>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "interop/adapters/adapter_weights.h"
#include "interop/adapters/token_layers.h"
#include "interop/hub/model_files.h"
#include "interop/import/source.h"
#include "tactus/core/errors.h"
#include "tactus/pretrained/sentence_transformers.h"
#include "text/templates/template_files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// The most rows that the adapter's own tokenizer can need beyond its base's.
std::int64_t end_of_added_tokens(const ModelDescription& own) {
  std::int64_t end = 0;
  const auto note = [&](const nlohmann::json& id) {
    if (id.is_number_integer()) end = std::max<std::int64_t>(end, id.get<std::int32_t>() + 1LL);
  };
  for (const auto& token : member(own.json("tokenizer.json"), "added_tokens")) {
    note(member(token, "id"));
  }
  for (const auto& id : own.json("added_tokens.json")) note(id);
  const nlohmann::json listed = member(own.json("tokenizer_config.json"), "added_tokens_decoder");
  for (const auto& [id, token] : listed.items()) note(parse_integer(id).value_or(-1));
  return end;
}

// Embeddings that it holds say how they were resized. Otherwise PEFT grows them for its tokenizer.
void take_vocabulary_size(nlohmann::json& config, const TensorMap& weights,
                          const ModelDescription& own) {
  if (const std::int64_t tokens = end_of_added_tokens(own);
      member(config, "vocab_size").is_number() && config["vocab_size"] < tokens) {
    config["vocab_size"] = tokens;
  }
  for (const auto& [name, weight] : weights) {
    if (has_row_per_token(name) && weight.dim() == 2) config["vocab_size"] = weight.size(0);
  }
}

// PEFT does not record it, but the last layer is the smallest matrix that was saved whole.
std::int64_t class_count(const TensorMap& weights) {
  std::vector<std::int64_t> rows;
  for (const auto& [name, weight] : weights) {
    if (weight.dim() == 2 && is_whole_weight(name) && !has_row_per_token(name)) {
      rows.push_back(weight.size(0));
    }
  }
  return rows.empty() ? 0 : std::ranges::min(rows);
}

// The config.json of `model`, with the head and the embeddings that the adapter brings.
ModelDescription::File merged_config(const fs::path& folder, const AdapterConfig& adapter,
                                     const ModelDescription& own, const ModelDescription& model) {
  nlohmann::json config = model.json("config.json");
  std::string origin = model.at("config.json").origin;
  if (!adapter.model_class.empty()) config["architectures"] = {adapter.model_class};
  const TensorMap weights = read_adapter_weights(folder, adapter);
  const std::int64_t classes =
      adapter.model_class.ends_with("Classification") ? class_count(weights) : 0;
  if (classes > 0 && classes != std::ssize(model.labels())) {
    for (const char* const key : {"id2label", "label2id", "problem_type"}) config.erase(key);
    config["num_labels"] = classes;
  }
  take_vocabulary_size(config, weights, own);
  if (unties_embeddings(adapter, weights)) {
    config["tie_word_embeddings"] = false;
    origin += std::format(", with the embeddings of {}", folder.string());
  }
  return {origin, json_text(config)};
}

// A tokenizer's files are of one piece: the base's would override or add to the adapter's own.
bool is_inherited(const std::string& name, const ModelDescription& own) {
  if (own.has("tokenizer.json") || own.has("vocab.txt")) {
    return name == "generation_config.json" || is_embedding_file(name);
  }
  if (is_template_file(name)) {
    return std::ranges::none_of(own.files() | std::views::keys, is_template_file) &&
           !is_set(member(own.json("tokenizer_config.json"), "chat_template"));
  }
  // A slow tokenizer has its vocabulary in files that Tactus does not read.
  return name != "special_tokens_map.json" || !own.has("tokenizer_config.json");
}

// Given a name on the hub, transformers loads the base that the adapter names, whatever else the
// repository has.
fs::path weights_beside(const fs::path& folder) {
  if (!fs::exists(folder / "config.json")) return {};
  const fs::path above = fs::absolute(folder).parent_path();
  if (above.filename() == "snapshots" && matches("models--*", above.parent_path().filename())) {
    return {};
  }
  for (const char* const file : kUsualWeightFiles) {
    if (fs::exists(folder / file)) return folder / file;
  }
  return {};
}

}  // namespace

ModelDescription describe_adapter(const fs::path& folder) {
  const AdapterConfig config = AdapterConfig::read(folder);
  ModelDescription description;
  if (fs::exists(folder / kMergedConfigFile)) {
    description.add_file("config.json", folder / kMergedConfigFile);
    add_description(description, folder);
    return description;
  }
  ModelDescription own;
  add_description(own, folder);
  const ModelDescription base = describe_source(base_of_adapter(folder, config));
  if (const ModelDescription& model = own.has("config.json") ? own : base;
      model.has("config.json")) {
    description.add("config.json", merged_config(folder, config, own, model));
  }
  for (const auto& [name, file] : own.files()) description.add(name, file);
  for (const auto& [name, file] : base.files()) {
    if (is_inherited(name, own)) description.add(name, file);
  }
  return description;
}

ModelSource base_of_adapter(const fs::path& folder, const AdapterConfig& config) {
  if (const fs::path beside = weights_beside(folder); !beside.empty()) return beside;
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
