#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

#include "tactus/core/maps.h"

namespace tactus::detail {

/// How far another program had trained.
struct ForeignProgress {
  std::int64_t steps = 0;
  std::optional<std::int64_t> samples;
  std::optional<std::int64_t> tokens;
  std::optional<std::int64_t> epochs;
  /// Of the epoch that was under way.
  std::optional<std::int64_t> samples_in_epoch;
  std::int64_t skipped_steps = 0;
  /// The steps that its learning-rate schedule had taken.
  std::optional<std::int64_t> schedule_steps;
  nlohmann::json user_state = nlohmann::json::object();
};

/// Adam's state: three maps with the same keys, the names of the weights.
struct AdamState {
  TensorMap means;
  TensorMap variances;
  /// Lacks the weights whose count was not stored.
  std::map<std::string, std::int64_t> steps;
};

/// What another program has saved, under that program's names; see weight_names.h.
class ForeignCheckpoint {
 public:
  virtual ~ForeignCheckpoint() = default;

  virtual TensorMap weights() = 0;
  /// The same as lazy tensors, if the format can be read in pieces.
  virtual TensorMap lazy_weights() { return weights(); }
  /// Empty if it holds no step count.
  virtual std::optional<ForeignProgress> progress() { return {}; }
  /// Empty if it holds none.
  virtual std::optional<AdamState> adam_state() { return {}; }
};

/// Whether there is something at the path, or with it as TensorFlow's prefix, that is neither a
/// checkpoint nor a run folder of Tactus.
bool may_be_foreign(const std::filesystem::path& path);

}  // namespace tactus::detail
