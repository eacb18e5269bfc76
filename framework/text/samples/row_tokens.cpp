#include "text/samples/row_tokens.h"

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"
#include "text/tokenizers/spelt_frame.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

// Such ids have a pair in one list.
void split_pair(RowTokens& tokens, const Frame& frame) {
  std::vector<TokenId>& ids = tokens.texts[0];
  const auto gap = std::ranges::search(ids, frame.between);
  if (gap.empty() || gap.end() == ids.end() ||
      !std::ranges::search(std::span(gap.end(), ids.end()), frame.between).empty()) {
    return;
  }
  std::vector<TokenId> second(gap.end(), ids.end());
  ids.erase(gap.begin(), ids.end());
  tokens.texts.push_back(std::move(second));
}

}  // namespace

bool holds_ids(const json& text) { return text.is_array() && !text.empty() && text[0].is_number(); }

std::vector<TokenId> checked_ids(const json& list, const Tokenizer& tokenizer) {
  std::vector<TokenId> ids;
  ids.reserve(list.size());
  for (const json& id : list) {
    if (id.get<std::int64_t>() < 0 || id.get<std::int64_t>() >= tokenizer.size()) {
      throw InputError(
          std::format("{} is not a token id from 0 to {}", id.dump(), tokenizer.size() - 1));
    }
    ids.push_back(id.get<TokenId>());
  }
  return ids;
}

bool remove_frame(std::vector<TokenId>& ids, const Tokenizer& tokenizer) {
  const SpecialTokens special = tokenizer.special();
  if (ids.empty() || ids.front() != special.start) return false;
  const auto [before, after] = tokenizer.frame().single;
  std::span<const TokenId> rest = ids;
  while (rest.size() > 1 && rest.back() == special.pad && special.pad != special.separator) {
    rest = rest.first(rest.size() - 1);
  }
  if (rest.size() < before.size() + after.size() ||
      !std::ranges::equal(rest.first(before.size()), before) ||
      !std::ranges::equal(rest.last(after.size()), after)) {
    return false;
  }
  ids = std::vector(rest.begin() + std::ssize(before), rest.end() - std::ssize(after));
  return true;
}

std::vector<TokenId> ids_of(const json& text, const Tokenizer& tokenizer) {
  std::vector<TokenId> ids;
  if (text.is_string()) {
    ids = tokenizer.encode(text.get_ref<const std::string&>());
  } else if (holds_ids(text)) {
    ids = checked_ids(text, tokenizer);
  } else {
    for (const json& word : text) {
      std::ranges::copy(tokenizer.encode_word(word.get_ref<const std::string&>()),
                        std::back_inserter(ids));
    }
  }
  return ids;
}

RowTokens in_units(const json& units, const Tokenizer& tokenizer, bool needs_a_token) {
  RowTokens tokens;
  std::vector<TokenId>& ids = tokens.texts.emplace_back();
  for (const json& unit : units) {
    tokens.starts.push_back(ids.size());
    std::ranges::copy(tokenizer.encode_word(unit.get_ref<const std::string&>()),
                      std::back_inserter(ids));
    if (!needs_a_token || tokens.starts.back() < ids.size()) continue;
    if (ids.emplace_back(tokenizer.special().unknown) == kNoToken) {
      throw InputError(std::format("word {} makes no token", tokens.starts.size()));
    }
  }
  return tokens;
}

const json& only_text(const std::vector<json>& texts) {
  if (texts.size() > 1) throw InputError("this model takes one text from each row, not a pair");
  return texts.at(0);
}

std::vector<TokenId> unframed_ids(const json& text, const Tokenizer& tokenizer, bool is_verbatim) {
  std::vector<TokenId> ids = ids_of(text, tokenizer);
  if (remove_frame(ids, tokenizer) || holds_ids(text) || is_verbatim) return ids;
  return without_ends(ids, {.before = tokenizer.frame().single.before});
}

RowTokens tokenize(const std::vector<json>& texts, const Tokenizer& tokenizer, bool is_verbatim) {
  RowTokens tokens{.starts = {0}};
  for (const json& text : texts) tokens.texts.push_back(unframed_ids(text, tokenizer, is_verbatim));
  if (texts.size() == 1 && holds_ids(texts[0]) && texts[0][0] == tokenizer.special().start) {
    split_pair(tokens, tokenizer.frame());
  }
  return tokens;
}

Frame::Ends document_ends(const Tokenizer& tokenizer) {
  Frame::Ends ends{tokenizer.frame().single.before, {tokenizer.end_of_text()}};
  if (ends.after[0] == kNoToken) {
    throw InputError(
        "the tokenizer has no token to end a text with; name one as \"eos_token\" in its "
        "tokenizer_config.json");
  }
  // The end of the document before it is its start too.
  if (ends.before == ends.after) ends.before.clear();
  return ends;
}

std::size_t Cutting::room(std::size_t texts) const {
  if (max_length > frame.size(texts)) return max_length - frame.size(texts);
  throw InputError(
      std::format("a max_length of {} leaves no room beside the tokenizer's {} special tokens",
                  max_length, frame.size(texts)));
}

bool Cutting::fits(const RowTokens& tokens) const {
  std::int64_t length = frame.size(tokens.texts.size());
  for (const std::vector<TokenId>& text : tokens.texts) length += std::ssize(text);
  return length <= max_length;
}

std::vector<Sample> Cutting::samples(const RowTokens& tokens,
                                     const std::vector<std::int32_t>& word_tags) const {
  if (too_long == TooLong::Skip && !fits(tokens)) return {};
  const std::span first(tokens.texts.at(0));
  if (tokens.texts.size() == 2) {
    const std::span second(tokens.texts[1]);
    const std::size_t both = room(2);
    const bool first_is_longer = first.size() > second.size();
    const std::size_t shorter = std::min({first.size(), second.size(), both / 2});
    const auto kept = [&](std::span<const TokenId> text, bool is_longer) {
      return text.first(std::min(text.size(), is_longer ? both - shorter : shorter));
    };
    return {Sample::framed(frame, kept(first, first_is_longer), kept(second, !first_is_longer))};
  }

  std::vector<std::int32_t> tags(word_tags.empty() ? 0 : first.size(), kNoLabel);
  for (std::size_t word = 0; word < word_tags.size(); ++word) {
    if (tokens.starts.at(word) != RowTokens::kLeftOut) {
      tags.at(tokens.starts[word]) = word_tags[word];
    }
  }
  std::vector<Sample> pieces;
  std::size_t begin = 0;
  do {
    const std::size_t count = std::min(room(1), first.size() - begin);
    Sample& piece = pieces.emplace_back(Sample::framed(frame, first.subspan(begin, count)));
    if (!tags.empty()) {
      piece.tags.assign(piece.ids.size(), kNoLabel);
      std::ranges::copy(std::span(tags).subspan(begin, count),
                        piece.tags.begin() + std::ssize(frame.single.before));
    }
    begin += count;
  } while (too_long == TooLong::Split && begin < first.size());
  return pieces;
}

}  // namespace tactus::detail
