#pragma once

#include <optional>

#include "interop/export/folder_writing.h"
#include "tactus/tasks/families.h"
#include "tasks/model_files/pretrained.h"

namespace tactus::tasks {

/// The weights and config.json as transformers wants them, in the class that keeps the most of the
/// weights. Empty for a model of no known family that is to be written as it is.
std::optional<detail::ModelFolder> convert(const StoredModel& stored, const Families& families,
                                           bool encoder_only);

}  // namespace tactus::tasks
