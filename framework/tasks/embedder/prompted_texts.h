#pragma once

#include <memory>
#include <nlohmann/json.hpp>

#include "tactus/core/prompts.h"
#include "text/templates/chat_template.h"
#include "text/tokenizers/pipeline/components.h"

namespace tactus::detail {

/// Gives a text the ids that sentence-transformers does. It is used from several threads at once.
class PromptedTexts {
 public:
  struct Encoded {
    /// With the prompt and the special tokens.
    std::vector<TokenId> ids;
    /// Before it was truncated.
    std::int64_t full_length = 0;
    bool is_empty = false;
  };

  struct Prompt {
    std::string text;
    /// "query" or "document" if the text is known to be one. A chat template may ask.
    std::string task;
  };

  /// The tokenizer must outlive it. For `is_verbatim`, see TextDatasetOptions.
  PromptedTexts(const Prompts& prompts, const Tokenizer& tokenizer, bool is_verbatim = false);

  /// `text` is one of a Row's. Token ids are taken to have their prompt already.
  Encoded encode(const nlohmann::json& text, const Prompt& prompt, std::int64_t max_length) const;
  /// How many of a text's first ids count as its prompt, for a pooling that leaves that out.
  std::int64_t length_of(const std::string& prompt) const;

 private:
  std::string lowered_if_wanted(std::string_view text) const;
  Encoded framed(std::vector<TokenId> ids, std::int64_t max_length) const;
  std::vector<TokenId> chat_ids(const std::string& text, const Prompt& prompt) const;
  Encoded in_chat(const std::string& text, const Prompt& prompt, std::int64_t max_length) const;

  const Tokenizer& tokenizer_;
  Frame frame_;
  bool is_verbatim_;
  Prompts::Message message_;
  /// Null if texts are no messages.
  std::shared_ptr<const ChatTemplate> template_;
  /// Empty if the text keeps its case.
  Normalizer lower_;
  /// A tokenizer finds these before it lowers the rest.
  std::vector<std::string> special_spellings_;
};

}  // namespace tactus::detail
