#include "tasks/model_files/config_file.h"

#include <algorithm>
#include <format>

#include "core/unknown_keys.h"
#include "tactus/core/errors.h"
#include "tasks/model_files/config_keys.h"
#include "tasks/model_files/stored_task.h"

namespace tactus::tasks {
namespace {

using nlohmann::json;

json architecture(const Config& config) {
  const std::string type = config.family->naming().model_type;
  json settings = config.family->fixed_settings();
  settings["model_type"] = config.is_plain() ? type : variant_type(type);
  if (config.gated) settings["hidden_act"] = "geglu";
  if (config.alibi) settings["position_embedding_type"] = "alibi";
  return settings;
}

void check_settings(const json& stored, const json& supported) {
  for (const auto& [key, value] : supported.items()) {
    if (!stored.contains(key) || stored[key] == value) continue;
    throw InputError(
        std::format("{} is {}, and only {} is supported", key, stored[key].dump(), value.dump()));
  }
}

// transformers takes the usual name of a size for the family's own.
void take_aliases(json& stored, const Naming& own) {
  const Naming usual;
  for (const auto key :
       {&Naming::layers_key, &Naming::width_key, &Naming::heads_key, &Naming::positions_key}) {
    if ((own.*key).empty() || own.*key == usual.*key || !stored.contains(usual.*key)) continue;
    const json size = stored[usual.*key];
    stored.erase(usual.*key);
    if (!size.is_null()) stored[own.*key] = size;
  }
}

std::vector<std::string> known_config_keys(Config config) {
  OptionSet options;
  declare_sizes(config, options);
  std::vector<std::string> keys = options.keys();
  std::ranges::move(common_config_keys(), std::back_inserter(keys));
  std::ranges::move(config.family->naming().other_keys, std::back_inserter(keys));
  for (const json& settings :
       {config_json(config), common_fixed_settings(config.family->is_causal())}) {
    for (const auto& [key, value] : settings.items()) keys.push_back(key);
  }
  return keys;
}

detail::Value recipe_value(const json& stored, const std::string& file) {
  detail::Value value{.content = stored.is_string() ? stored.get<std::string>() : stored.dump(),
                      .where = {file}};
  if (stored.is_number()) value.content = stored.get<double>();
  if (stored.is_boolean()) value.content = stored.get<bool>();
  if (stored.is_array()) {
    value.content = detail::Value::List{};
    for (const json& item : stored) value.items.push_back(recipe_value(item, file));
  }
  return value;
}

json json_value(const detail::Value& value) {
  if (const auto* const integer = value.as<std::int64_t>()) return *integer;
  if (const auto* const real = value.as<double>()) return *real;
  if (const auto* const flag = value.as<bool>()) return *flag;
  if (const auto* const text = value.as<std::string>()) return *text;
  if (!value.is_list()) {
    throw Error(std::format(
        "the key \"{}\" of a family must be a number, a boolean, a string or a list", value.key));
  }
  json list = json::array();
  for (const detail::Value& item : value.items) list.push_back(json_value(item));
  return list;
}

}  // namespace

void declare_sizes(Config& config, OptionSet& options) {
  if (!config.family || !config.family->reads_images()) {
    options.add("vocab_size", config.vocab_size, "Rows of the word embeddings.")
        .at_least(1)
        .at_most(1e7)
        .fixed()
        .by_default("the tokenizer's");
  }
  if (config.family) config.family->declare(options);
}

void read_variant(Config& config, const detail::ModelDescription& description) {
  json stored = description.json("config.json");
  if (stored["model_type"] != variant_type(config.family->naming().model_type)) return;
  config.alibi = stored["position_embedding_type"] == "alibi";
  config.gated = stored["hidden_act"] == "geglu";
}

json supported_config(Config config, const detail::ModelDescription& description) {
  json stored = description.json("config.json");
  read_variant(config, description);
  try {
    const json supported = architecture(config);
    // Another type explains every other difference, so it is named first.
    if (stored.contains("model_type") && stored["model_type"] != supported["model_type"]) {
      throw InputError(
          std::format("model_type is {}, but the recipe's model.type or model.family asks for {}",
                      stored["model_type"].dump(), supported["model_type"].dump()));
    }
    check_settings(stored, supported);
    check_settings(stored, common_fixed_settings(config.family->is_causal()));
    take_aliases(stored, config.family->naming());
    config.family->normalize_config(stored);
  } catch (const InputError& error) {
    throw InputError(std::format("{}: {}", description.at("config.json").origin, error.what()));
  }
  // Such a task may have written any keys of its own.
  if (!config.ignores_unknown_keys && !stored.contains(kStoredTaskKey)) {
    detail::refuse_unknown_keys(stored, known_config_keys(config),
                                description.at("config.json").origin);
  }
  return stored;
}

void read_config_file(Config& config, const detail::ModelDescription& description,
                      const std::function<bool(const std::string&)>& wanted) {
  const json stored = supported_config(config, description);
  read_variant(config, description);

  OptionSet options;
  declare_sizes(config, options);
  detail::Value table;
  for (const std::string& key : options.keys()) {
    if (!stored.contains(key) || !wanted(key)) continue;
    table.set(key, recipe_value(stored[key], description.at("config.json").origin));
  }
  detail::Problems problems;
  options.read(table, "config.json", problems);
  problems.throw_if_any();
}

Config described_by(std::shared_ptr<Family> family, const detail::ModelDescription& description) {
  Config config{std::move(family)};
  read_config_file(config, description, [](const std::string&) { return true; });
  if (config.family->hidden_size % config.family->num_attention_heads == 0) return config;
  const Naming names = config.family->naming();
  throw InputError(std::format("{}: {} does not divide {}", description.at("config.json").origin,
                               names.heads_key, names.width_key));
}

json config_json(Config config) {
  OptionSet options;
  declare_sizes(config, options);
  json written = architecture(config);
  if (!config.family->reads_images()) written["tie_word_embeddings"] = true;
  const detail::Value values = options.write();
  for (const detail::Value& value : values.items) written[value.key] = json_value(value);
  config.family->complete_config(written);
  return written;
}

}  // namespace tactus::tasks
