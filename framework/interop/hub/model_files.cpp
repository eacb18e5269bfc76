#include "interop/hub/model_files.h"

#include <format>
#include <nlohmann/json.hpp>

#include "core/json.h"
#include "tactus/checkpoint/stored_checkpoint.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/pretrained/sentence_transformers.h"
#include "text/templates/template_files.h"

namespace tactus::detail {

void add_description(ModelDescription& description, const std::filesystem::path& folder) {
  description.is_of_checkpoint |= is_checkpoint(folder);
  for (const char* const name : kDescriptionFiles) {
    if (!std::filesystem::is_regular_file(folder / name)) continue;
    const bool is_config = std::string_view(name) == "bert_config.json";
    description.add_file(is_config ? "config.json" : name, folder / name);
  }
  add_template_files(description, folder);
  for (const std::string& name : module_configs(description)) {
    if (std::filesystem::is_regular_file(folder / name)) description.add_file(name, folder / name);
  }
}

std::set<std::string> shards_named_in(const std::filesystem::path& index) {
  check_small(index);
  const nlohmann::json map = read_json_object(index)["weight_map"];
  if (!map.is_object() || map.empty()) throw InputError(index.string() + ": it has no weight_map");
  std::set<std::string> shards;
  for (const nlohmann::json& shard : map) {
    const std::string name = shard.is_string() ? shard.get<std::string>() : "";
    if (name.empty() || name.starts_with('.') ||
        name.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos) {
      throw InputError(std::format("{}: the shard {} is not a file of its folder", index.string(),
                                   json_line(shard).substr(0, 200)));
    }
    shards.insert(name);
  }
  return shards;
}

bool is_adapter(const std::filesystem::path& folder) {
  const auto has = [&](const char* file) { return std::filesystem::exists(folder / file); };
  return !folder.empty() && has(kAdapterConfigFile) &&
         (std::ranges::any_of(kAdapterWeightFiles, has) ||
          std::ranges::none_of(kUsualWeightFiles, has));
}

}  // namespace tactus::detail
