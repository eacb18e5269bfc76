#pragma once

#include <optional>

#include "tactus/train/model.h"
#include "tactus/train/text_generator.h"
#include "text/chats/chats.h"

namespace tactus::detail {

/// Turns rows into a model's prompts: plainly, or through its chat template.
class PromptEncoder {
 public:
  /// An InputError if the model writes no text, or lacks the template. A `system` prompt implies
  /// `as_chat`, and is for each chat that has none of its own.
  PromptEncoder(const Model& model, bool as_chat, std::optional<std::string> system = {});

  /// A bad row is an InputError with its place.
  std::vector<TokenId> encode(const Row& row) const;
  const TextGenerator& generator() const { return *generator_; }

 private:
  const TextGenerator* generator_;
  const Tokenizer* tokenizer_;
  std::optional<ChatTemplate> template_;
  std::optional<std::string> system_;
};

}  // namespace tactus::detail
