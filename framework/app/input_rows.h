#pragma once

#include "tactus/app/commands.h"
#include "tactus/readers/rows.h"
#include "tactus/train/saving/trained_input.h"

namespace tactus::detail {

/// Visits the texts that a command was given. A file is read as the model's training data was,
/// unless the request says otherwise.
void read_input(const InputRequest& request, const TrainedInput& trained, const RowVisitor& visit);

}  // namespace tactus::detail
