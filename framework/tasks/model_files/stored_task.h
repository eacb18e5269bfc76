#pragma once

#include "tactus/core/maps.h"
#include "tactus/core/model_description.h"
#include "tasks/model_files/recognition.h"

// A task that is not bundled may have any options, so its config.json says what it is and what
// those were.
namespace tactus::tasks {

inline constexpr const char* kStoredTaskKey = "tactus_task";

std::optional<RecognizedTask> stored_task(const detail::ModelDescription& model);
void store_task(const RecognizedTask& task, FileMap& files);

}  // namespace tactus::tasks
