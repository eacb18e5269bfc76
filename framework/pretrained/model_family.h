#pragma once

#include "tactus/pretrained/folder_writing.h"
#include "tactus/pretrained/source.h"

namespace tactus::detail {

/// What the commands need to know of one architecture, such as BERT, in other programs' files.
class ModelFamily {
 public:
  virtual ~ModelFamily() = default;

  /// The registered model for such a config.json.
  virtual std::string model_type(const ModelDescription& description) const = 0;
  /// The registered model that gives embeddings. It has the keys `from` and `pooling`.
  virtual std::string embedding_type() const = 0;

  struct Conversion {
    /// For messages.
    std::string source;
    Source::Format format;
    const TensorMap& weights;
    const ModelDescription& description;
    bool encoder_only;
  };
  /// The weights and config.json as transformers wants them. Empty for a model of another family
  /// that is to be written as it is.
  virtual std::optional<ModelFolder> convert(const Conversion& conversion) const = 0;
};

}  // namespace tactus::detail
