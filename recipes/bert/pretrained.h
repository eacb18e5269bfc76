#pragma once

#include "tactus/bert/config.h"
#include "tactus/core/maps.h"
#include "tactus/pretrained/source.h"

namespace tactus::bert {

/// The name that a weight has in transformers' models with a head. The two names of a tied weight
/// give the same, and what is computed, such as position_ids, gives none.
std::string standard_name(const std::string& plain);

/// A checkpoint with all its weights read.
struct StoredModel {
  /// For messages.
  const std::string& name;
  detail::Source::Format format;
  const TensorMap& weights;
  const detail::ModelDescription& description;
};

/// Its weights under those names. If the decoder is to be used, it must be tied.
TensorMap standard_weights(const StoredModel& stored, bool uses_decoder);

/// Copies the weights of `config.from` into a model's, and logs those that are new or unused. If
/// `config.strict`, a weight of the encoder that is missing or of another shape is an InputError.
/// `labels` are the classes of the model's head, if it has any.
void load_pretrained(const TensorMap& weights, const Config& config,
                     const std::vector<std::string>& labels);

}  // namespace tactus::bert
