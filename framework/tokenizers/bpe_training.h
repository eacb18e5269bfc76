#pragma once

#include <string>
#include <vector>

#include "tactus/core/model_description.h"

namespace tactus::detail {

/// Five special tokens and one for each byte.
inline constexpr std::int64_t kSmallestBpeVocabulary = 261;

/// The tokenizer.json of a byte-level BPE with at most `size` tokens, which frames texts as
/// RoBERTa's does. The same texts always give the same result.
std::string train_bpe(const std::vector<std::string>& texts, std::int64_t size);

/// That file, with its tokenizer_config.json.
ModelDescription describe_learnt_bpe(std::string tokenizer_json);

}  // namespace tactus::detail
