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
  explicit PreferenceEncoder(const Tokenizer& tokenizer)
      : tokenizer_(tokenizer), chats_(tokenizer) {}

  PreferenceTokens encode(const PreferenceRecord& pair) const;
  /// One side by itself: a chat that has its answer, or a text, which gets the end token.
  std::vector<TokenId> encode_chat(const ChatRecord& chat) const;
  std::vector<TokenId> encode_text(const std::string& text) const;

 private:
  bool joins(const ChatRecord& chat) const { return chat.is_plain && !chats_.has_template(); }
  std::vector<TokenId> in_frame(const std::string& text) const;

  const Tokenizer& tokenizer_;
  ChatEncoder chats_;
};

}  // namespace tactus::detail
