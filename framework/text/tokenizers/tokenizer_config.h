#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tactus/core/model_description.h"
#include "tactus/tokenizers/tokenizer.h"

// What tokenizer_config.json and special_tokens_map.json add to a tokenizer.json.
namespace tactus::detail {

/// GPT-2's only special token.
inline constexpr const char* kEndOfText = "<|endoftext|>";

/// Changes `stored` where transformers would, and returns whether it did. A setting that cannot be
/// honoured is an InputError.
bool apply_tokenizer_config(const ModelDescription& model, nlohmann::json& stored);

/// Those that the files name. Old ones name none, and then the usual spellings among the special
/// tokens count.
SpecialTokens special_tokens_of(const ModelDescription& model,
                                const std::vector<std::string>& tokens,
                                const std::vector<bool>& is_special, const Frame& frame);

/// The `eos_token` of transformers. Files that name none have the frame's last token, or a usual
/// spelling among the special tokens.
TokenId end_of_text_of(const ModelDescription& model, const std::vector<std::string>& tokens,
                       const std::vector<bool>& is_special, const Frame& frame);

/// The tokenizer's files, completed so that transformers finds the same tokenizer in them whatever
/// family of model they are stored with.
FileMap files_with_special_tokens(const ModelDescription& model,
                                  const std::vector<std::string>& tokens,
                                  const SpecialTokens& special, TokenId end_of_text,
                                  const Frame& frame);

}  // namespace tactus::detail
