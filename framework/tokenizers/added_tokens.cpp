#include "tactus/tokenizers/added_tokens.h"

#include <utf8proc.h>

#include <algorithm>
#include <span>

#include "tactus/core/strings.h"

namespace tactus::detail {
namespace {

// As \w of a regular expression does.
bool starts_with_word_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  if (utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                       &code) <= 0) {
    return false;
  }
  const utf8proc_category_t category = utf8proc_category(code);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC;
}

bool stands_alone(std::string_view text, std::size_t begin, std::size_t end) {
  std::size_t before = begin;
  while (before > 0 && !starts_character(text[--before])) {
  }
  return !starts_with_word_character(text.substr(before, begin - before)) &&
         !starts_with_word_character(text.substr(end));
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
      encode_plain(text.substr(plain_from, at - plain_from), ids);
      ids.push_back(token->id);
      plain_from = end;
    }
    at = end - 1;
  }
  encode_plain(text.substr(plain_from), ids);
}

}  // namespace tactus::detail
