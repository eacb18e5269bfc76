#include "tactus/data/wordpiece.h"

#include <algorithm>
#include <utility>

#include "tactus/core/errors.h"
#include "tactus/core/glob.h"
#include "tactus/core/json.h"
#include "tactus/core/log.h"
#include "tactus/core/strings.h"
#include "tactus/data/vocabulary.h"
#include "tactus/data/word_splitter.h"

namespace tactus {
namespace {

// The first special token that is spelt out in the text, as a view into it; empty if none is.
std::string_view find_special_token(std::string_view text) {
  for (auto at = text.find('['); at != std::string_view::npos; at = text.find('[', at + 1)) {
    for (const std::string_view name : detail::kSpecialTokenNames) {
      if (text.substr(at).starts_with(name)) return text.substr(at, name.size());
    }
  }
  return text.substr(text.size());
}

}  // namespace

void WordPieceOptions::declare(OptionSet& options) {
  options.add("vocab", vocab, "A vocab.txt: one token on each line.")
      .by_default("that of `model.from` or `load.from`, or else learnt from `data.train`");
  options.add("lowercase", lowercase, "Lower the text and strip its accents.")
      .by_default("as the vocabulary is; `true` for one that is learnt")
      .fixed();
  options.add("vocab_size", vocab_size, "The most tokens to learn. Unused with `vocab`.")
      .at_least(16);
  options.review({"vocab", "lowercase"}, [this](Review& review) {
    if (const detail::Value* const from = review.recipe().find("model.from")) {
      const std::filesystem::path folder = detail::OptionType<std::filesystem::path>::read(*from);
      const std::filesystem::path own = folder / "vocab.txt";
      // A folder that holds no model is the model's mistake to report.
      if (vocab.empty() && std::filesystem::exists(folder / "config.json")) vocab = own;
      if (!vocab.empty() && std::filesystem::exists(own) &&
          detail::read_vocabulary(own) != detail::read_vocabulary(vocab)) {
        log::warning("{} is not the vocabulary of model.from, {}", vocab.string(), own.string());
      }
    }
    if (vocab.empty()) return;
    const bool uncased = detail::is_uncased(vocab, detail::read_vocabulary(vocab));
    lowercase = lowercase.value_or(uncased);
  });
}

WordPiece::WordPiece(std::vector<std::string> vocabulary, bool lowercase)
    : vocabulary_(std::move(vocabulary)), lowercase_(lowercase) {
  for (TokenId id = 0; id < std::ssize(vocabulary_); ++id) ids_[vocabulary_[id]] = id;
  const auto special_id = [&](std::size_t index) {
    const std::string name(detail::kSpecialTokenNames.at(index));
    if (!ids_.contains(name)) throw InputError("the vocabulary lacks " + name);
    return ids_[name];
  };
  special_ = {special_id(0), special_id(1), special_id(2), special_id(3), special_id(4)};
}

WordPiece WordPiece::load(const std::filesystem::path& file, std::optional<bool> lowercase) {
  std::vector<std::string> vocabulary = detail::read_vocabulary(file);
  const bool uncased = lowercase ? *lowercase : detail::is_uncased(file, vocabulary);
  return {std::move(vocabulary), uncased};
}

WordPiece WordPiece::train(const std::vector<std::filesystem::path>& patterns, std::int64_t size,
                           bool lowercase) {
  return {detail::train_vocabulary(detail::find_files(patterns), size, lowercase), lowercase};
}

// Takes the longest known piece each time; if some part has none, the whole word is unknown.
void WordPiece::append_word(std::string_view word, std::vector<TokenId>& ids) const {
  const std::size_t before = ids.size();
  bool known = std::ranges::count_if(word, detail::starts_character) <= detail::kLongestWord;
  while (known && !word.empty()) {
    const std::string_view prefix = ids.size() == before ? "" : detail::kContinuation;
    std::string piece = std::string(prefix).append(word);
    auto found = ids_.end();
    for (; piece.size() > prefix.size(); piece.pop_back()) {
      found = ids_.find(piece);
      if (found != ids_.end()) break;
    }
    known = found != ids_.end();
    if (known) ids.push_back(found->second);
    word.remove_prefix(piece.size() - prefix.size());
  }
  if (known) return;
  ids.resize(before);
  ids.push_back(special_.unknown);
}

std::vector<TokenId> WordPiece::encode(std::string_view text) const {
  std::vector<TokenId> ids;
  while (!text.empty()) {
    const std::string_view special = find_special_token(text);
    const std::string_view plain(text.begin(), special.begin());
    detail::split_words(plain, lowercase_, [&](std::string_view word) { append_word(word, ids); });
    if (!special.empty()) ids.push_back(ids_.at(std::string(special)));
    text.remove_prefix(plain.size() + special.size());
  }
  return ids;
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
