#pragma once

#include "cli/commands.h"
#include "text/readers/rows.h"
#include "text/samples/trained_input.h"

namespace tactus::detail {

/// How to read the request's file: as it says, or else as its name and the training data suggest.
RowSpec row_spec_for(const InputRequest& request, const TrainedInput& trained);
/// A whole number from 0 is a column's place.
std::vector<Column> columns_named(const std::vector<std::string>& names);

/// Visits the texts that a command was given. A file is read as the model's training data was,
/// unless the request says otherwise.
void read_input(const InputRequest& request, const TrainedInput& trained, const RowVisitor& visit);

}  // namespace tactus::detail
