#pragma once

#include <filesystem>
#include <memory>

#include "checkpoint/foreign_checkpoint.h"
#include "tactus/core/model_description.h"
#include "tactus/pretrained/model_source.h"
#include "tactus/pretrained/whole_weights.h"

namespace tactus::detail {

/// A checkpoint in any format that Tactus reads. Opening it reads no tensor.
class Source : public ForeignCheckpoint {
 public:
  enum class Format : std::uint8_t { Safetensors, Torch, TensorFlow, DeepSpeed };

  virtual Format format() const = 0;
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
