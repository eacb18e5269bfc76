#include "tactus/core/model_description.h"

#include <nlohmann/json.hpp>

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

}  // namespace tactus::detail
