#pragma once

#include "tactus/tasks/families.h"
#include "tactus/tasks/task.h"

// What the files of a model say of its task.
namespace tactus::tasks {

struct RecognizedTask {
  std::string type;
  Task::Keys keys;
};

/// The `model.type` that suits its config.json. What Tactus cannot honour there is an InputError.
RecognizedTask task_of(const detail::ModelDescription& model, const Catalog<Model, Task>& tasks,
                       const Families& families);

/// Its classes, and whether it has a head for them that suits labels of this kind.
LabelNames stored_labels(const detail::ModelDescription& model, LabelKind kind);

}  // namespace tactus::tasks
