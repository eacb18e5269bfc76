#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "text/chats/literal_text.h"
#include "text/chats/template_dialect.h"

namespace tactus::detail {

/// The turns of a chat with a model so far, and the prompt that they make.
class Conversation {
 public:
  /// An InputError if the tokenizer has no chat template.
  Conversation(const Tokenizer& tokenizer, const std::optional<std::string>& system);

  /// The ids from which the model answers a further message, without the first `skipped` exchanges.
  std::vector<TokenId> prompt_for(const std::string& message, std::size_t skipped = 0) const;
  void add(const std::string& message, const std::string& answer);
  /// Each is a message with its answer.
  std::size_t exchanges() const { return exchanges_.size(); }
  /// Forgets so many of the oldest.
  void forget(std::size_t count);

 private:
  struct Exchange {
    std::string message, answer;
  };

  ChatTemplate template_;
  TemplateDialect dialect_;
  LiteralText literal_;
  /// These have the marks of `literal_`.
  std::optional<std::string> system_;
  std::deque<Exchange> exchanges_;
};

}  // namespace tactus::detail
