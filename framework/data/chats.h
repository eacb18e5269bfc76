#pragma once

#include <optional>

#include "tactus/data/sample.h"
#include "tactus/readers/rows.h"
#include "tactus/templates/chat_template.h"

// From a row of chat data to its tokens.
namespace tactus::detail {

/// It is used from several threads at once.
class ChatEncoder {
 public:
  /// For `is_verbatim`, see TextDatasetOptions.
  explicit ChatEncoder(const Tokenizer& tokenizer, bool is_verbatim = false)
      : tokenizer_(tokenizer), template_(ChatTemplate::of(tokenizer.files())) {
    std::ignore = is_verbatim;
  }

  /// The ids of transformers' apply_chat_template(), with a tag for each: its own id in an answer,
  /// and kNoLabel elsewhere. A row that is no chat is a user's turn, ready for the answer. A bad
  /// row is an InputError, without its place.
  std::vector<Sample> encode(const Row& row) const { return {encode_one(row)}; }

 private:
  Sample encode_one(const Row& row) const;
  const ChatTemplate& chat_template() const;

  const Tokenizer& tokenizer_;
  std::optional<ChatTemplate> template_;
};

/// The ids from which a model writes its answer. The row is a chat, whose `completion` or closing
/// assistant turn is left out, or a text, which is one user turn. An InputError has its place.
std::vector<TokenId> chat_prompt(const Row& row, const ChatTemplate& chat_template,
                                 const Tokenizer& tokenizer);

}  // namespace tactus::detail
