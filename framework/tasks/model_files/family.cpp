#include "tactus/tasks/family.h"
#include "core/strings.h"
#include "interop/import/renamed_modules.h"

#include <format>

namespace tactus::tasks {

void Family::declare(OptionSet& options) {
  const Naming names = naming();
  const auto add_size = [&](const std::string& key, std::int64_t& field, const std::string& help,
                            double most) {
    if (!key.empty()) options.add(key, field, help).at_least(1).at_most(most).fixed();
  };
  add_size(names.layers_key, num_hidden_layers, "Transformer layers.", 1000);
  add_size(names.width_key, hidden_size, "The width of each token's vector.", 65536);
  add_size(names.heads_key, num_attention_heads, "It must divide `" + names.width_key + "`.", 1024);
  add_size(names.inner_width_key, intermediate_size, "The width inside the feed-forward blocks.",
           262144);
  add_size(names.positions_key, max_position_embeddings, "The longest sequence.", 1 << 20);
  options.add("initializer_range", initializer_range, "The standard deviation of new weights.")
      .above(0)
      .fixed();
}

std::string Family::own_name(const std::string& stored) const {
  const Naming names = naming();
  std::string name = stored;
  // Composer and Lightning hold the model in one of their own.
  while (name.starts_with("model.")) name.erase(0, name.find('.') + 1);
  name = detail::name_in_checkpoints(name);
  if (detail::matches_any(names.computed, name)) return {};
  std::vector<std::string> parts = {names.embeddings, names.layers, names.final_norm, "pooler"};
  parts.insert(parts.end(), names.other_parts.begin(), names.other_parts.end());
  for (const std::string& part : parts) {
    if (name.starts_with(part + ".")) name.insert(0, names.backbone + ".");
  }

  for (const char* const computed : {"position_ids", "token_type_ids"}) {
    if (name == std::format("{}.{}.{}", names.backbone, names.embeddings, computed)) return {};
  }
  const LanguageHeadOptions language = heads().language;
  if (tie_word_embeddings && name == language.decoder + ".weight") {
    return std::format("{}.{}.weight", names.backbone, names.word_embeddings);
  }
  if (name == language.decoder + ".bias" && !language.bias.empty()) return language.bias;
  return names.aliases.contains(name) ? names.aliases.at(name) : name;
}

std::string Family::layer_of(const std::string& parameter) const {
  const Naming names = naming();
  for (const std::string& parent :
       {std::format("{}.{}.", names.backbone, names.layers), names.backbone + "."}) {
    if (parameter.starts_with(parent)) {
      return parameter.substr(0, parameter.find('.', parent.size()));
    }
  }
  return names.head_layer.empty() ? parameter.substr(0, parameter.find('.')) : names.head_layer;
}

}  // namespace tactus::tasks
