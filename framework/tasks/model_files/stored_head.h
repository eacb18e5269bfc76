#pragma once

#include "tactus/core/model_description.h"
#include "tactus/tasks/task_model.h"

namespace tactus::tasks {

/// Makes each row of a pretrained model's last layer that of the label with its name, or leaves the
/// layer out for a new head. Names that do not meet are an InputError.
void fit_stored_head(TensorMap& stored, const detail::ModelDescription& description,
                     const Config& config, const HeadWeights& head);

}  // namespace tactus::tasks
