#include "text/chats/answer_tags.h"

#include <algorithm>

namespace tactus::detail {
namespace {

// Where each token begins, and then where the last ends, if their texts were put end to end.
std::vector<std::size_t> token_offsets(std::span<const TokenId> ids, const Tokenizer& tokenizer) {
  std::vector<std::size_t> offsets = {0};
  for (const TokenId id : ids) {
    offsets.push_back(offsets.back() + (tokenizer.is_special(id)
                                            ? tokenizer.token(id).size()
                                            : static_cast<std::size_t>(tokenizer.bytes_in(id))));
  }
  return offsets;
}

/// A tokenizer that normalizes or adds spaces moves every place after that. This finds a place
/// again by tokenizing the text before it, from the last special token on.
class MovedPlaces {
 public:
  MovedPlaces(std::string_view text, std::span<const TokenId> ids,
              std::span<const std::size_t> offsets, const Tokenizer& tokenizer)
      : text_(text), tokenizer_(tokenizer) {
    for (std::size_t i = 0, searched = 0; i < ids.size(); ++i) {
      if (!tokenizer.is_special(ids[i]) || ids[i] == tokenizer.special().unknown) continue;
      const std::string spelling = tokenizer.token(ids[i]);
      const std::size_t at = text.find(spelling, searched);
      if (at == std::string_view::npos) break;
      if (at > 0) anchors_.push_back({at, offsets[i]});
      searched = at + spelling.size();
    }
  }

  std::size_t among_tokens(std::size_t place) const {
    const auto next = std::ranges::lower_bound(anchors_, place, {}, &Anchor::in_text);
    const Anchor from = next == anchors_.begin() ? Anchor() : *std::prev(next);
    const std::string_view since = text_.substr(from.in_text, place - from.in_text);
    return from.in_tokens + token_offsets(tokenizer_.encode(since), tokenizer_).back();
  }

 private:
  struct Anchor {
    std::size_t in_text = 0;
    std::size_t in_tokens = 0;
  };

  std::string_view text_;
  const Tokenizer& tokenizer_;
  std::vector<Anchor> anchors_;
};

}  // namespace

Sample tag_answers(const RenderedChat& chat, const Tokenizer& tokenizer) {
  Sample sample{{.ids = tokenizer.encode(chat.text)}};
  const std::vector<std::size_t> offsets = token_offsets(sample.ids, tokenizer);
  const MovedPlaces moved(chat.text, sample.ids, offsets, tokenizer);
  const auto among_tokens = [&](std::size_t place) {
    return offsets.back() == chat.text.size() ? place : moved.among_tokens(place);
  };
  sample.tags.assign(sample.ids.size(), kNoLabel);
  for (const auto& [from, to] : chat.answers) {
    if (from == to) continue;
    const std::size_t end = among_tokens(to);
    std::size_t i = std::ranges::upper_bound(offsets, among_tokens(from)) - offsets.begin() - 1;
    for (; i < sample.ids.size() && offsets[i] < end; ++i) sample.tags[i] = sample.ids[i];
  }
  return sample;
}

}  // namespace tactus::detail
