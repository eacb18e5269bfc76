#include "tactus/tokenizers/wordpiece.h"

#include <algorithm>
#include <utility>

#include "core/json.h"
#include "core/strings.h"
#include "core/utf8.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text/tokenizers/hugging_face_files.h"
#include "text/tokenizers/pipeline/wordpiece_model.h"
#include "text/tokenizers/token_adding.h"
#include "text/tokenizers/vocabulary.h"
#include "text/tokenizers/word_splitter.h"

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
  detail::declare_added_tokens(options, added_tokens);
  options.review({"vocab", "lowercase"}, [this](Review&) {
    if (vocab.empty()) return;
    const bool is_uncased = detail::read_vocabulary(detail::describe_vocabulary(vocab)).is_uncased;
    lowercase = lowercase.value_or(is_uncased);
  });
}

struct WordPiece::Rules {
  detail::Normalization normalization;
  std::vector<detail::AddedToken> added;
  std::vector<std::string> pieces;
  TokenId unknown;
  detail::WordPieceModel model{pieces, unknown, detail::kContinuation, detail::kLongestWord};
  detail::AddedTokenFinder in_raw_text = finder(/*normalized=*/false);
  detail::AddedTokenFinder in_normalized_text = finder(/*normalized=*/true);

  detail::AddedTokenFinder finder(bool normalized) const {
    std::vector<detail::AddedToken> tokens;
    for (detail::AddedToken token : added) {
      if (token.normalized) token.content = detail::normalized(token.content, normalization);
      if (token.normalized == normalized) tokens.push_back(std::move(token));
    }
    return detail::AddedTokenFinder(std::move(tokens));
  }
};

WordPiece::WordPiece(std::vector<std::string> vocabulary, bool lowercase)
    : WordPiece(detail::Vocabulary{std::move(vocabulary), lowercase}) {}

WordPiece::WordPiece(detail::Vocabulary vocabulary)
    : vocabulary_(std::move(vocabulary.tokens)), pieces_(std::ssize(vocabulary_)) {
  std::vector<detail::AddedToken>& added = vocabulary.added;
  for (const detail::AddedToken& token : added) {
    if (token.id >= size()) vocabulary_.push_back(token.content);
  }

  std::vector<std::string> appended;
  std::vector<TokenId> special;
  for (const std::string_view name : detail::kSpecialTokenNames) {
    if (std::ranges::count(vocabulary_, name) == 0) {
      if (pieces_ == size()) ++pieces_;
      appended.push_back(vocabulary_.emplace_back(name));
    }
    const auto last = std::ranges::find(vocabulary_.rbegin(), vocabulary_.rend(), name);
    special.push_back(static_cast<TokenId>(vocabulary_.rend() - last - 1));
    if (std::ranges::count(added, name, &detail::AddedToken::content) == 0) {
      added.push_back({std::string(name), special.back()});
    }
  }
  if (!appended.empty()) {
    log::warning("the vocabulary lacks {}; appending them", detail::join(appended, ", "));
  }
  special_ = {special[0], special[1], special[2], special[3], special[4]};

  rules_ = std::make_shared<Rules>(
      detail::Normalization{vocabulary.is_uncased,
                            vocabulary.strips_accents.value_or(vocabulary.is_uncased),
                            vocabulary.splits_ideographs},
      std::move(added), std::vector(vocabulary_.begin(), vocabulary_.begin() + pieces_),
      special_.unknown);
}

WordPiece WordPiece::load(const std::filesystem::path& file, std::optional<bool> lowercase) {
  detail::Vocabulary vocabulary = detail::read_vocabulary(detail::describe_vocabulary(file));
  vocabulary.is_uncased = lowercase.value_or(vocabulary.is_uncased);
  return WordPiece(std::move(vocabulary));
}

WordPiece WordPiece::learn(const std::vector<std::string>& texts, std::int64_t size,
                           bool lowercase) {
  return {detail::train_vocabulary(texts, size, lowercase), lowercase};
}

WordPiece WordPiece::with_tokens(const std::vector<std::string>& tokens) const {
  if (tokens.empty()) return *this;
  const auto [lowercase, strips_accents, splits_ideographs] = rules_->normalization;
  detail::Vocabulary grown{rules_->pieces, lowercase, strips_accents, splits_ideographs,
                           rules_->added};
  auto next = static_cast<TokenId>(size());
  for (const std::string& token : tokens) {
    if (std::ranges::count(grown.added, token, &detail::AddedToken::content) > 0) continue;
    const auto known = std::ranges::find(vocabulary_, token);
    const TokenId id =
        known != vocabulary_.end() ? static_cast<TokenId>(known - vocabulary_.begin()) : next++;
    const bool is_marker = detail::is_spelt_as_special(token);
    grown.added.push_back(
        {.content = token, .id = id, .special = is_marker, .normalized = !is_marker});
  }
  return WordPiece(std::move(grown));
}

bool WordPiece::continues_word(TokenId id) const {
  return vocabulary_.at(id).starts_with(detail::kContinuation);
}

std::vector<TokenId> WordPiece::encode(std::string_view text) const {
  const detail::PlainEncoder in_pieces = [this](std::string_view plain, std::vector<TokenId>& ids) {
    detail::split_words(plain, rules_->normalization,
                        [&](std::string_view word) { rules_->model.encode(word, ids); });
  };
  const detail::PlainEncoder when_normalized = [&](std::string_view plain,
                                                   std::vector<TokenId>& ids) {
    rules_->in_normalized_text.encode(detail::normalized(plain, rules_->normalization), ids,
                                      in_pieces);
  };
  detail::check_utf8(text);
  std::vector<TokenId> ids;
  ids.reserve(text.size() / 4);
  rules_->in_raw_text.encode(text, ids,
                             rules_->in_normalized_text.empty() ? in_pieces : when_normalized);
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
  const auto [lowercase, strips_accents, splits_ideographs] = rules_->normalization;
  nlohmann::json config = {{"tokenizer_class", "BertTokenizer"}, {"do_lower_case", lowercase}};
  if (strips_accents != lowercase) config["strip_accents"] = strips_accents;
  if (!splits_ideographs) config["tokenize_chinese_chars"] = false;
  for (const detail::AddedToken& token : rules_->added) {
    if (token.id < pieces_ && special_.contains(token.id) && !token.normalized &&
        !token.single_word) {
      continue;
    }
    config["added_tokens_decoder"][std::to_string(token.id)] = {{"content", token.content},
                                                                {"special", token.special},
                                                                {"normalized", token.normalized},
                                                                {"single_word", token.single_word}};
  }
  return {{"vocab.txt",
           detail::join({vocabulary_.begin(), vocabulary_.begin() + pieces_}, "\n") + '\n'},
          {"tokenizer_config.json", detail::json_text(config)}};
}

FileMap WordPiece::files_with_json() const {
  const auto [lowercase, strips_accents, splits_ideographs] = rules_->normalization;
  nlohmann::json pipeline = {
      {"model",
       {{"type", "WordPiece"},
        {"unk_token", vocabulary_[special_.unknown]},
        {"continuing_subword_prefix", detail::kContinuation},
        {"max_input_chars_per_word", detail::kLongestWord}}},
      {"normalizer",
       {{"type", "BertNormalizer"},
        {"clean_text", true},
        {"handle_chinese_chars", splits_ideographs},
        {"strip_accents", strips_accents},
        {"lowercase", lowercase}}},
      {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
      {"decoder", {{"type", "WordPiece"}, {"prefix", detail::kContinuation}, {"cleanup", true}}}};
  for (std::int64_t id = 0; id < pieces_; ++id) pipeline["model"]["vocab"][vocabulary_[id]] = id;

  FileMap plain = files();
  FileMap all = detail::hugging_face_files("wordpiece", std::move(pipeline), vocabulary_, special_);
  nlohmann::json config = nlohmann::json::parse(plain.at("tokenizer_config.json"));
  config.update(nlohmann::json::parse(all.at("tokenizer_config.json")));
  all["tokenizer_config.json"] = detail::json_text(config);
  all.merge(plain);
  return all;
}

}  // namespace tactus
