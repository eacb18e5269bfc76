#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tactus/core/model_description.h"

namespace tactus::detail {

/// Five special tokens and one for each byte.
inline constexpr std::int64_t kSmallestBpeVocabulary = 261;

enum class BpeStyle : std::uint8_t {
  Roberta,  ///< five special tokens, two of which frame each text
  Gpt2,     ///< only an end token, and no frame
};

/// Whose rule cuts a text into the words that are merged.
enum class BpeWords : std::uint8_t { Gpt2, Qwen2 };

/// The tokenizer.json of a byte-level BPE with at most `size` tokens. The same texts always give
/// the same result.
std::string train_bpe(const std::vector<std::string>& texts, std::int64_t size, BpeStyle style,
                      BpeWords words = BpeWords::Gpt2);

/// That file, with its tokenizer_config.json.
ModelDescription describe_learnt_bpe(std::string tokenizer_json, BpeStyle style);

}  // namespace tactus::detail
