#pragma once

#include <optional>

#include "tactus/data/sample.h"
#include "text/chats/template_dialect.h"
#include "text/readers/rows.h"
#include "text/templates/chat_template.h"

// From a row of chat data to its tokens.
namespace tactus::detail {

/// It is used from several threads at once.
class ChatEncoder {
 public:
  /// For `is_verbatim`, see TextDatasetOptions.
  explicit ChatEncoder(const Tokenizer& tokenizer, bool is_verbatim = false);

  /// The ids of transformers' apply_chat_template(), with a tag for each: its own id in an answer,
  /// and kNoLabel elsewhere. An answer that the template writes in full only while it is the last
  /// gets a further sample, which ends with it.
  ///
  /// A bad example makes one sample with no answer. So does a row that is no chat, which is a
  /// user's turn, ready for the answer. A faulty row is an InputError, without its place.
  std::vector<Sample> encode(const Row& row) const;

  bool has_template() const { return template_.has_value(); }
  /// The ids of a finished chat. It is an InputError if the template drops a part that `is_learnt`.
  std::vector<TokenId> whole_ids(ChatRecord chat) const;
  /// The ids from which a model writes the next answer of a chat.
  std::vector<TokenId> open_ids(ChatRecord chat) const;

 private:
  const ChatTemplate& chat_template() const;
  RenderedChat render(const ChatRecord& chat) const;
  std::vector<Sample> samples_with_every_part(ChatRecord chat) const;

  const Tokenizer& tokenizer_;
  bool is_verbatim_;
  std::optional<ChatTemplate> template_;
  std::optional<TemplateDialect> dialect_;
};

/// The ids from which a model writes its answer. The row is a chat, whose `completion` or closing
/// assistant turn is left out, or a text, which is one user turn. An InputError has its place.
std::vector<TokenId> chat_prompt(const Row& row, const ChatTemplate& chat_template,
                                 const Tokenizer& tokenizer);

}  // namespace tactus::detail
