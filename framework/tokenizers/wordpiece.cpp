#include "tactus/tokenizers/wordpiece.h"

#include <algorithm>
#include <utility>

#include "tactus/core/errors.h"
#include "tactus/core/json.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/tokenizers/vocabulary.h"
#include "tactus/tokenizers/word_splitter.h"

namespace tactus {

void WordPieceOptions::declare(OptionSet& options) {
  options.add("vocab", vocab, "A vocab.txt, with one token on each line, or a tokenizer.json.")
      .by_default("that of `model.from` or `load.from`, or else learnt from `data.train`");
  options.add("lowercase", lowercase, "Lower the text and strip its accents.")
      .by_default("as the vocabulary is; `true` for one that is learnt")
      .fixed();
  options.add("vocab_size", vocab_size, "The most tokens to learn. Unused with `vocab`.")
      .at_least(16)
      .fixed();
  options.review({"vocab", "lowercase"}, [this](Review&) {
    if (vocab.empty()) return;
    const bool is_uncased = detail::read_vocabulary(detail::describe_vocabulary(vocab)).is_uncased;
    lowercase = lowercase.value_or(is_uncased);
  });
}

WordPiece::WordPiece(std::vector<std::string> vocabulary, bool lowercase)
    : vocabulary_(std::move(vocabulary)), lowercase_(lowercase) {
  std::vector<std::string> appended;
  for (const std::string_view name : detail::kSpecialTokenNames) {
    if (std::ranges::count(vocabulary_, name) == 0) {
      appended.push_back(vocabulary_.emplace_back(name));
    }
  }
  if (!appended.empty()) {
    log::warning("the vocabulary lacks {}; appending them", detail::join(appended, ", "));
  }

  for (TokenId id = 0; id < std::ssize(vocabulary_); ++id) {
    const std::string& token = vocabulary_[id];
    ids_[token] = id;
    if (continues_word(id)) continuations_[token.substr(detail::kContinuation.size())] = id;
  }
  for (const std::string_view name : detail::kSpecialTokenNames) {
    spelt_.push_back({name, ids_.find(name)->second});
  }
  special_ = {spelt_[0].id, spelt_[1].id, spelt_[2].id, spelt_[3].id, spelt_[4].id};
}

WordPiece WordPiece::load(const std::filesystem::path& file, std::optional<bool> lowercase) {
  auto [tokens, is_uncased] = detail::read_vocabulary(detail::describe_vocabulary(file));
  return {std::move(tokens), lowercase.value_or(is_uncased)};
}

WordPiece WordPiece::learn(const std::vector<std::string>& texts, std::int64_t size,
                           bool lowercase) {
  return {detail::train_vocabulary(texts, size, lowercase), lowercase};
}

bool WordPiece::continues_word(TokenId id) const {
  return vocabulary_.at(id).starts_with(detail::kContinuation);
}

// Takes the longest known piece each time; if some part has none, the whole word is unknown.
void WordPiece::append_word(std::string_view word, std::vector<TokenId>& ids) const {
  const std::size_t before = ids.size();
  bool known = std::ssize(word) <= detail::kLongestWord ||
               std::ranges::count_if(word, detail::starts_character) <= detail::kLongestWord;
  while (known && !word.empty()) {
    const Ids& pieces = ids.size() == before ? ids_ : continuations_;
    std::string_view piece = word;
    auto found = pieces.find(piece);
    while (found == pieces.end() && piece.size() > 1) {
      piece.remove_suffix(1);
      found = pieces.find(piece);
    }
    known = found != pieces.end();
    if (known) ids.push_back(found->second);
    word.remove_prefix(piece.size());
  }
  if (known) return;
  ids.resize(before);
  ids.push_back(special_.unknown);
}

std::vector<TokenId> WordPiece::encode(std::string_view text) const {
  return detail::encode_around(
      spelt_, text, [this](std::string_view plain, std::vector<TokenId>& ids) {
        detail::split_words(plain, lowercase_,
                            [&](std::string_view word) { append_word(word, ids); });
      });
}

std::string WordPiece::decode(std::span<const TokenId> ids) const {
  std::string text;
  for (const TokenId id : ids) {
    // A model's vocabulary may be padded beyond the tokenizer's.
    const std::string& token = vocabulary_[id >= 0 && id < size() ? id : special_.unknown];
    if (!text.empty() && token.starts_with(detail::kContinuation)) {
      text.append(token, detail::kContinuation.size());
    } else {
      text.append(text.empty() ? "" : " ").append(token);
    }
  }
  return text;
}

FileMap WordPiece::files() const {
  const nlohmann::json config = {{"tokenizer_class", "BertTokenizer"},
                                 {"do_lower_case", lowercase_}};
  return {{"vocab.txt", detail::join(vocabulary_, "\n") + '\n'},
          {"tokenizer_config.json", detail::json_text(config)}};
}

}  // namespace tactus
