#pragma once

#include <array>
#include <string>
#include <string_view>

namespace tactus::detail {

/// A `model.type` that names a family too. Checkpoints hold these names.
struct ModelName {
  std::string_view name;
  std::string_view task;
  std::string_view family;
};

inline constexpr std::array<ModelName, 6> kModelNames = {{
    {"bert_pretraining", "bert_pretraining", "bert"},
    {"bert_mlm", "masked_lm", "bert"},
    {"bert_classifier", "classifier", "bert"},
    {"bert_regressor", "regressor", "bert"},
    {"bert_tagger", "tagger", "bert"},
    {"bert_encoder", "encoder", "bert"},
}};

/// Null for any other type.
const ModelName* model_name(const std::string& type);
/// The task of one of those names, and otherwise the type itself.
std::string task_named(const std::string& type);

}  // namespace tactus::detail
