#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "tactus/core/model_description.h"
#include "tactus/tasks/families.h"
#include "tactus/tasks/family.h"

// What a saved model's files say of its special tokens.
namespace tactus::tasks {

/// The `bos_token_id` and the like of a pretrained model's config.json, for a model that has its
/// vocabulary. An `eos_token_id` gives way to an end token that the model's tokenizer did not have.
nlohmann::json inherited_token_ids(const detail::ModelDescription& pretrained,
                                   const Tokenizer& tokenizer);

/// The token that fills up a batch in transformers. A decoder's head cannot do without one, so
/// another token stands in where neither the family nor the tokenizer has it.
std::optional<std::int64_t> padding_of(const Family& family, const Tokenizer& tokenizer);
/// Puts it in config.json and among the tokenizer's files, as far as a model needs it whose class
/// ends so.
void state_padding(const Family& family, const Tokenizer& tokenizer, const std::string& model_class,
                   nlohmann::json& config, FileMap& files);

/// Gives a converted decoder the stop tokens or the padding that its source did not state.
void complete_token_files(const Families& families, FileMap& files);

}  // namespace tactus::tasks
