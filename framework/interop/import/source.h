#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

#include "tactus/core/maps.h"
#include "tactus/core/model_description.h"
#include "tactus/pretrained/model_source.h"
#include "tactus/pretrained/whole_weights.h"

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

/// A checkpoint in any format that Tactus reads. Opening it reads no tensor. Names are as the
/// other program had them; see weight_names.h.
class Source {
 public:
  enum class Format : std::uint8_t { Safetensors, Torch, TensorFlow, DeepSpeed };

  virtual ~Source() = default;

  virtual Format format() const = 0;
  virtual TensorMap weights() = 0;
  /// The same as lazy tensors, if the format can be read in pieces.
  virtual TensorMap lazy_weights() { return weights(); }
  /// Empty if it holds no step count.
  virtual std::optional<ForeignProgress> progress() { return {}; }
  /// Empty if it holds none.
  virtual std::optional<AdamState> adam_state() { return {}; }
  /// Adds the config and the tokenizer, if they are inside it.
  virtual void describe(ModelDescription& /*description*/) const {}
};

/// Tells the format by the contents. `path` is a file, a folder, a run folder for its newest
/// checkpoint, or the prefix of a TensorFlow checkpoint. `whole` serves to merge weights that model
/// parallelism split, where the files do not say how.
std::unique_ptr<Source> open_source(const std::filesystem::path& path,
                                    const WholeWeights& whole = {});

/// The config and tokenizer that lie in or beside such a path.
ModelDescription describe_source(const std::filesystem::path& path);
ModelDescription describe_source(const ModelSource& source);
/// The folder with its files, which for a run folder is the newest checkpoint.
std::filesystem::path source_folder(const ModelSource& source);

/// Whether it is other than a checkpoint or run folder of Tactus, and can be opened as a Source.
bool is_foreign(const std::filesystem::path& path);

}  // namespace tactus::detail
