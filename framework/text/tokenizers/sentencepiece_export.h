#pragma once

#include <nlohmann/json.hpp>

#include "tactus/tokenizers/tokenizer.h"

namespace tactus::detail {

/// How SentencePiece writes the space before a word.
inline constexpr std::string_view kWordStart = "▁";

/// The parts of a tokenizer.json that does what a .model file does. `tokens` are its pieces, and
/// any that were appended.
nlohmann::json hugging_face_pipeline(std::string_view model, const std::vector<std::string>& tokens,
                                     TokenId unknown);

}  // namespace tactus::detail
