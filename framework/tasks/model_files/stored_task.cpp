#include "tasks/model_files/stored_task.h"

#include <format>

#include "core/json.h"
#include "tactus/core/errors.h"

namespace tactus::tasks {

std::optional<RecognizedTask> stored_task(const detail::ModelDescription& model) {
  const nlohmann::json stored = model.json("config.json")[kStoredTaskKey];
  if (stored.is_null()) return {};
  try {
    return RecognizedTask{stored.at("type"), stored.at("options")};
  } catch (const nlohmann::json::exception&) {
    throw InputError(std::format(R"({}: {} needs a "type", and "options" that are strings)",
                                 model.at("config.json").origin, kStoredTaskKey));
  }
}

void store_task(const RecognizedTask& task, FileMap& files) {
  const auto file = files.find("config.json");
  if (file == files.end()) return;
  nlohmann::json config = detail::parse_json_object(file->second, file->first);
  config[kStoredTaskKey] = {{"type", task.type}, {"options", task.keys}};
  file->second = detail::json_text(config);
}

}  // namespace tactus::tasks
