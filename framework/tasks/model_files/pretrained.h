#pragma once

#include "interop/import/source.h"
#include "tactus/core/maps.h"
#include "tactus/tasks/task_model.h"

namespace tactus::tasks {

/// A checkpoint with all its weights read.
struct StoredModel {
  /// For messages.
  const std::string& name;
  detail::Source::Format format;
  const TensorMap& weights;
  const detail::ModelDescription& description;
};

/// Its weights under the family's own names. If the decoder is to be used, it must be tied.
TensorMap standard_weights(const StoredModel& stored, const Family& family, bool uses_decoder);

/// Copies the weights of `config.from` into a model's, and logs those that are new or unused. If
/// `config.strict`, a weight of the encoder that is missing or of another shape is an InputError.
LoadedWeights load_pretrained(const TensorMap& weights, const Config& config,
                              const HeadWeights& head);

}  // namespace tactus::tasks
