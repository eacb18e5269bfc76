#include "text/readers/arrow_features.h"

#include <algorithm>

#include "core/json.h"
#include "core/strings.h"
#include "core/supported_settings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

std::string metadata_of(const std::string& file_name) {
  return file_name + ": its \"huggingface\" metadata";
}

// `datasets` writes the type of a list as [item] or as {"feature": item}.
json item_type(json type) {
  while (type.is_array() ? !type.empty() : type.contains("_type") && type.contains("feature")) {
    type = json(type.is_array() ? type[0] : type["feature"]);
  }
  return type;
}

}  // namespace

json features_of(const ArrowFile& file, const std::string& file_name) {
  const std::string metadata = file.metadata("huggingface");
  if (metadata.empty()) return nullptr;
  return member(member(parse_json(metadata, metadata_of(file_name)), "info"), "features");
}

std::shared_ptr<const std::vector<std::string>> class_names_of(const ArrowFile& file,
                                                               const std::string& file_name,
                                                               const std::string& path) {
  json type = features_of(file, file_name);
  for (const std::string& step : type.contains(path) ? std::vector{path} : split(path, '.')) {
    if (type.contains(step) || !parse_integer(step)) type = item_type(member(type, step));
  }
  const json names = member(type, "names");
  if (member(type, "_type") != "ClassLabel" || !names.is_array()) return nullptr;
  if (!std::ranges::all_of(names, &json::is_string)) {
    throw InputError(metadata_of(file_name) + " has a class whose name is no text");
  }
  return std::make_shared<std::vector<std::string>>(names.get<std::vector<std::string>>());
}

}  // namespace tactus::detail
