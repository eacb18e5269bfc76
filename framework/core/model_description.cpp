#include "tactus/core/model_description.h"

#include <nlohmann/json.hpp>

#include <format>

#include "tactus/core/files.h"
#include "tactus/core/json.h"
#include "tactus/core/text_file.h"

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
  std::vector<std::string> names;
  for (auto key = "/id2label"_json_pointer / "0"; config.contains(key) && config[key].is_string();
       key = key.parent_pointer() / names.size()) {
    names.push_back(config[key]);
  }
  if (!names.empty() || !config.contains("num_labels") || !config["num_labels"].is_number() ||
      config["num_labels"] > 100'000) {
    return names;
  }
  while (config["num_labels"] > names.size()) {
    names.push_back(std::format("LABEL_{}", names.size()));
  }
  return names;
}

}  // namespace tactus::detail
