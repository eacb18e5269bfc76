#pragma once

#include <array>
#include <string_view>

#include "tactus/config/problems.h"
#include "tactus/config/value.h"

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

/// The task of one of those names, and otherwise the type itself.
std::string task_named(const std::string& type);

/// A `[model]` with the task and the family in place of one of those names. It is a problem if the
/// table gives another family.
Value spelt_out(Value model, Problems& problems);

}  // namespace tactus::detail
