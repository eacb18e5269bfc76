#include "tactus/core/model_description.h"

#include <nlohmann/json.hpp>

#include <format>

#include "core/json.h"
#include "core/supported_settings.h"
#include "core/text_file.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"

namespace tactus::detail {

void ModelDescription::add_file(const std::string& name, const std::filesystem::path& path) {
  if (has(name)) return;
  check_small(path);
  add(name, {path.string(), name.ends_with(".model") ? read_file(path) : read_text(path)});
}

nlohmann::json ModelDescription::json(const std::string& name) const {
  return has(name) ? parse_json_object(at(name).contents, at(name).origin)
                   : nlohmann::json::object();
}

bool ModelDescription::is_class(std::string_view ending) const {
  const nlohmann::json classes = json("config.json")["architectures"];
  return classes.is_array() && !classes.empty() && classes[0].is_string() &&
         classes[0].get<std::string>().ends_with(ending);
}

std::vector<std::string> ModelDescription::labels() const {
  const nlohmann::json config = json("config.json");
  const nlohmann::json by_id = member(config, "id2label");
  std::vector<std::string> names;
  bool has_real_names = false;
  while (by_id.contains(std::to_string(names.size()))) {
    const nlohmann::json& name = by_id[std::to_string(names.size())];
    const std::string placeholder = std::format("LABEL_{}", names.size());
    names.push_back(name.is_string() ? name.get<std::string>() : json_line(name));
    has_real_names |= names.back() != placeholder;
  }
  const auto refuse_for_head = [&](const std::string& cause) {
    if (is_class("Classification")) throw InputError(at("config.json").origin + ": " + cause);
  };
  if (by_id.size() != names.size()) {
    refuse_for_head(
        std::format("id2label has no name for {}; number the classes from 0", names.size()));
  }
  const nlohmann::json count = member(config, "num_labels");
  if (!count.is_number() || count > 100'000 || count == names.size()) return names;
  if (has_real_names) {
    refuse_for_head(std::format("num_labels is {}, and id2label has {} names; correct one of them",
                                count.dump(), names.size()));
  }
  // As in transformers, the count wins over names that were never set.
  names.clear();
  while (count > names.size()) names.push_back(std::format("LABEL_{}", names.size()));
  return names;
}

std::vector<std::string> ModelDescription::binary_classes() const {
  const nlohmann::json pair = member(json("config.json"), kBinaryClassesKey);
  if (!pair.is_array() || pair.size() != 2 || !pair[0].is_string() || !pair[1].is_string()) {
    return {};
  }
  return pair.get<std::vector<std::string>>();
}

}  // namespace tactus::detail
