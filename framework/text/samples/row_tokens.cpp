#include "text/samples/row_tokens.h"

#include <algorithm>
#include <format>

#include "tactus/core/errors.h"
#include "text/tokenizers/spelt_frame.h"
#include "text/tokenizers/word_splitter.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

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

// Ids that were made for a model have their frame and their padding already. Returns whether so.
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

// A sentence ends with its line, or at . ! or ? before a space.
std::vector<std::string> sentences_in(std::string_view text) {
  std::vector<std::string> sentences;
  for (std::size_t at = 0, begin = 0; at < text.size(); ++at) {
    const bool is_last = at + 1 == text.size();
    const bool is_stop = text[at] == '.' || text[at] == '!' || text[at] == '?';
    if (is_last || text[at] == '\n' || (is_stop && text[at + 1] == ' ')) {
      sentences.emplace_back(text.substr(begin, at + 1 - begin));
      begin = at + 1;
    }
  }
  return sentences;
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

RowTokens tokens_to_tag(const json& text, const Tokenizer& tokenizer) {
  if (!holds_ids(text)) return in_units(words_of(text, tokenizer), tokenizer, true);
  RowTokens tokens{{checked_ids(text, tokenizer)}};
  const std::size_t skipped =
      remove_frame(tokens.texts[0], tokenizer) ? tokenizer.frame().single.before.size() : 0;
  const std::size_t kept = tokens.texts[0].size();
  tokens.starts.assign(text.size(), RowTokens::kLeftOut);
  for (std::size_t i = 0; i < kept; ++i) tokens.starts[skipped + i] = i;
  return tokens;
}

}  // namespace

RowTokens tokenize(const std::vector<json>& texts, const Tokenizer& tokenizer, Targets targets,
                   bool is_verbatim) {
  const json& first = texts.at(0);
  if (texts.size() > 1 && (targets == Targets::Tags || targets == Targets::NextSentence ||
                           targets == Targets::NextToken)) {
    throw InputError("this model takes one text from each row, not a pair");
  }
  if (targets == Targets::NextToken) {
    std::vector<TokenId> ids = ids_of(first, tokenizer);
    if (holds_ids(first)) {
      remove_frame(ids, tokenizer);
      while (!ids.empty() && ids.back() == tokenizer.end_of_text()) ids.pop_back();
    }
    return {{std::move(ids)}};
  }
  if (targets == Targets::Tags) return tokens_to_tag(first, tokenizer);
  if (targets == Targets::NextSentence && !holds_ids(first)) {
    return in_units(
        first.is_array() ? first : json(sentences_in(first.get_ref<const std::string&>())),
        tokenizer, false);
  }
  RowTokens tokens{.starts = {0}};
  for (const json& text : texts) {
    std::vector<TokenId>& ids = tokens.texts.emplace_back(ids_of(text, tokenizer));
    if (!remove_frame(ids, tokenizer) && !holds_ids(text) && !is_verbatim) {
      ids = without_ends(ids, {.before = tokenizer.frame().single.before});
    }
  }
  if (texts.size() == 1 && holds_ids(first) && targets != Targets::NextSentence &&
      targets != Targets::Texts && first[0] == tokenizer.special().start) {
    split_pair(tokens, tokenizer.frame());
  }
  return tokens;
}

std::vector<std::string> words_of(const json& text, const Tokenizer& tokenizer) {
  if (text.is_string()) return tokenizer.words(text.get_ref<const std::string&>());
  std::vector<std::string> words;
  for (const json& word : text) {
    words.push_back(word.is_string() ? word.get<std::string>() : word.dump());
  }
  return words;
}

std::vector<std::string> words_of_prose(std::string_view text, const Tokenizer& tokenizer) {
  const auto is_one_token = [&](std::string_view word) {
    const std::vector<TokenId> ids = tokenizer.encode_word(word);
    return ids.size() == 1 && ids[0] != tokenizer.special().unknown;
  };
  std::vector<std::string> words;
  for (const std::string& word : tokenizer.words(text)) {
    if (is_one_token(word) || word == tokenizer.token(tokenizer.special().unknown)) {
      words.push_back(word);
      continue;
    }
    std::vector<std::string> parts = split_at_punctuation(word, /*splits_ideographs=*/true);
    // Not every tokenizer takes ideographs one by one.
    if (ids_of(parts, tokenizer) != tokenizer.encode_word(word)) {
      parts = split_at_punctuation(word, /*splits_ideographs=*/false);
    }
    std::ranges::move(parts, std::back_inserter(words));
  }
  return words;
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
