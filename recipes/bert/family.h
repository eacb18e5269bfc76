#pragma once

#include "tactus/pretrained/model_family.h"

namespace tactus::bert {

class Family final : public detail::ModelFamily {
 public:
  std::string model_type(const detail::ModelDescription& description) const override;
  std::string embedding_type() const override { return "bert_encoder"; }
  /// The class in transformers is the one that keeps the most of the weights.
  std::optional<detail::ModelFolder> convert(const Conversion& conversion) const override;
};

}  // namespace tactus::bert
