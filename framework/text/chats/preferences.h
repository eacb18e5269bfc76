#pragma once

#include "text/chats/chats.h"
#include "text/chats/preference_record.h"

// From a preference to its tokens, which are those of TRL's DPOTrainer and RewardTrainer.
namespace tactus::detail {

struct PreferenceTokens {
  /// Each has the prompt and then its answer.
  std::vector<TokenId> chosen, rejected;
  /// Where both answers begin.
  std::size_t prompt_size = 0;
};

/// It is used from several threads at once. Its InputErrors have no place.
class PreferenceEncoder {
 public:
  /// With `joins_strings`, a chat that is only two strings takes no template either.
  explicit PreferenceEncoder(const Tokenizer& tokenizer, bool joins_strings = false)
      : tokenizer_(tokenizer), chats_(tokenizer), joins_strings_(joins_strings) {}

  /// Whether its strings are put end to end, with no template.
  bool joins(const PreferenceRecord& pair) const;
  PreferenceTokens encode(const PreferenceRecord& pair) const;
  /// One side by itself: a chat that has its answer, or a text, which gets the end token.
  std::vector<TokenId> encode_chat(const ChatRecord& chat) const;
  std::vector<TokenId> encode_text(const std::string& text) const;

 private:
  bool joins(const ChatRecord& chat) const {
    return chat.is_plain && (joins_strings_ || !chats_.has_template());
  }
  std::vector<TokenId> in_frame(const std::string& text) const;

  const Tokenizer& tokenizer_;
  ChatEncoder chats_;
  bool joins_strings_;
};

}  // namespace tactus::detail
