#pragma once

#include "scoring/answers/prompt_rows.h"
#include "tactus/rewards/reward.h"
#include "tactus/tokenizers/tokenizer.h"
#include "text/chats/template_dialect.h"

namespace tactus::detail {

/// Puts a turn to a model after its examples: through the chat template, or as plain text.
class PromptWriter {
 public:
  struct Written {
    /// As Question has it.
    nlohmann::ordered_json prompt;
    std::vector<TokenId> ids;
  };

  PromptWriter(const PromptOptions& options, const Tokenizer& tokenizer);

  /// An InputError has no place.
  Written write(const PromptRow& row, const AskedTurn& turn,
                std::span<const PromptRow* const> examples) const;
  bool is_plain(const PromptRow& row) const { return row.is_text && !templates_texts_; }
  /// What a model writes once it has answered a plain prompt and goes on to make up the next.
  std::optional<std::string> stop_for(const PromptRow& row,
                                      std::span<const PromptRow* const> examples) const;

 private:
  Written write_plain(const PromptRow& row, std::span<const PromptRow* const> examples) const;
  ChatRecord chat_for(const AskedTurn& turn, std::span<const PromptRow* const> examples) const;

  const Tokenizer& tokenizer_;
  std::optional<std::string> system_prompt_;
  std::optional<ChatTemplate> template_;
  std::optional<TemplateDialect> dialect_;
  bool templates_texts_;
};

}  // namespace tactus::detail
