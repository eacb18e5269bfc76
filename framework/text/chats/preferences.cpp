#include "text/chats/preferences.h"

#include <algorithm>

namespace tactus::detail {
namespace {

std::string plain_turn(const ChatRecord& chat, std::size_t index) {
  return chat.messages.at(index).at("content").get<std::string>();
}

std::string both_turns(const ChatRecord& chat) { return plain_turn(chat, 0) + plain_turn(chat, 1); }

std::size_t common_start(const std::vector<TokenId>& a, const std::vector<TokenId>& b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

}  // namespace

std::vector<TokenId> PreferenceEncoder::in_frame(const std::string& text) const {
  const Frame frame = tokenizer_.frame();
  const std::vector<TokenId> ids = tokenizer_.encode(text);
  // A text that begins with the start token has been through a template already.
  const std::vector<TokenId>& before = frame.single.before;
  const bool is_framed = !before.empty() && !ids.empty() && ids.front() == before.front();
  return is_framed ? ids : Sample::framed(frame, ids).ids;
}

std::vector<TokenId> PreferenceEncoder::encode_text(const std::string& text) const {
  const TokenId end = tokenizer_.end_of_text();
  // An encoder's frame closes each text by itself.
  const bool is_closed = end == kNoToken || tokenizer_.special().mask != kNoToken;
  if (is_closed && !tokenizer_.frame().single.after.empty()) return in_frame(text);
  const std::string spelling = end != kNoToken ? tokenizer_.token(end) : "";
  return in_frame(text.ends_with(spelling) ? text : text + spelling);
}

std::vector<TokenId> PreferenceEncoder::encode_chat(const ChatRecord& chat) const {
  return joins(chat) ? encode_text(both_turns(chat)) : chats_.whole_ids(chat);
}

bool PreferenceEncoder::joins(const PreferenceRecord& pair) const {
  return pair.is_text || (joins(pair.chosen) && joins(pair.rejected));
}

PreferenceTokens PreferenceEncoder::encode(const PreferenceRecord& pair) const {
  PreferenceTokens tokens;
  std::vector<TokenId> prompt;
  if (joins(pair)) {
    tokens = {encode_text(both_turns(pair.chosen)), encode_text(both_turns(pair.rejected))};
    prompt = in_frame(plain_turn(pair.chosen, 0));
  } else {
    tokens = {chats_.whole_ids(pair.chosen), chats_.whole_ids(pair.rejected)};
    const std::size_t turns = pair.chosen.prompt_size;
    if (turns > 0) prompt = chats_.open_ids(pair.chosen.first(turns));
  }
  // The prompt's last token may merge with an answer's first.
  tokens.prompt_size =
      std::min(common_start(prompt, tokens.chosen), common_start(prompt, tokens.rejected));
  return tokens;
}

}  // namespace tactus::detail
