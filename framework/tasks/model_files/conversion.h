#pragma once

#include <optional>

#include "interop/export/folder_writing.h"
#include "tactus/tasks/families.h"
#include "tasks/model_files/pretrained.h"

// What `predict` and `convert` need to know of a model in another program's files.
namespace tactus::tasks {

/// The `model.type` that suits its config.json. What Tactus cannot honour there is an InputError.
std::string task_of(const detail::ModelDescription& description, const Families& families);
/// The `problem_type` of a classifier, unless it has the usual one.
std::optional<std::string> problem_type_of(const detail::ModelDescription& description);

/// The weights and config.json as transformers wants them, in the class that keeps the most of the
/// weights. Empty for a model of no known family that is to be written as it is.
std::optional<detail::ModelFolder> convert(const StoredModel& stored, const Families& families,
                                           bool encoder_only);

}  // namespace tactus::tasks
