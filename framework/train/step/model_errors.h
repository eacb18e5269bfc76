#pragma once

#include <string_view>

#include "tactus/data/dataset.h"
#include "train/state/state_data.h"

namespace tactus::detail {

/// The message of the exception being handled. In place of the standard library's "map::at" it
/// lists the keys that there are.
std::string cause_with_keys(const Batch& batch, const TensorMap& outputs);

/// Throws the exception being handled, which came from `function` of the model for the state's
/// batch, with the model's name and `occasion`. If one of the samples is to blame it names that
/// too, by the batch's `data`, which may be null.
[[noreturn]] void blame_model(StateData& state, std::string_view function,
                              std::string_view occasion, const Dataset* data);

/// Model::prepare(), with the same care for its errors. Any thread may call it.
void prepare_batch(const Model& model, Batch& batch, const Dataset* data);

}  // namespace tactus::detail
