#include "text/tokenizers/added_tokens.h"

#include <algorithm>
#include <span>

#include "text/tokenizers/pipeline/characters.h"

namespace tactus::detail {
namespace {

// As \w of a regular expression does.
bool is_word_character(Character character) {
  const utf8proc_category_t category = utf8proc_category(character.code);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC;
}

bool stands_alone(std::string_view text, std::size_t begin, std::size_t end) {
  return (begin == 0 || !is_word_character(last_character(text.substr(0, begin)))) &&
         (end == text.size() || !is_word_character(first_character(text.substr(end))));
}

}  // namespace

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const AddedToken& token) { return token.content.empty(); });
  std::ranges::stable_sort(tokens_, {}, &AddedToken::content);
  for (const AddedToken& token : tokens_) {
    first_bytes_.set(static_cast<unsigned char>(token.content[0]));
  }
}

const AddedToken* AddedTokenFinder::longest_at_start(std::string_view text) const {
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> candidates = tokens_;
  for (std::size_t at = 0; at < text.size() && !candidates.empty(); ++at) {
    candidates = std::ranges::equal_range(
        candidates, text.substr(at, 1), {},
        [&](const AddedToken& token) { return std::string_view(token.content).substr(at, 1); });
    if (!candidates.empty() && candidates.front().content.size() == at + 1) {
      longest = candidates.data();
    }
  }
  return longest;
}

void AddedTokenFinder::encode(std::string_view text, std::vector<TokenId>& ids,
                              const PlainEncoder& encode_plain) const {
  std::size_t plain_from = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!first_bytes_[static_cast<unsigned char>(text[at])]) continue;
    const AddedToken* const token = longest_at_start(text.substr(at));
    if (token == nullptr) continue;
    const std::size_t end = at + token->content.size();
    if (!token->single_word || stands_alone(text, at, end)) {
      const std::string_view plain = text.substr(plain_from, at - std::min(plain_from, at));
      encode_plain(token->lstrip ? without_trailing_space(plain) : plain, ids);
      ids.push_back(token->id);
      plain_from =
          token->rstrip ? text.size() - without_leading_space(text.substr(end)).size() : end;
    }
    at = end - 1;
  }
  encode_plain(text.substr(plain_from), ids);
}

}  // namespace tactus::detail
