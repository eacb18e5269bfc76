#include "tasks/tagger/words.h"

#include "text/tokenizers/word_splitter.h"

namespace tactus::detail {

using nlohmann::json;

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

}  // namespace tactus::detail
