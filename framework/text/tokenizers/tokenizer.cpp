#include "tactus/tokenizers/tokenizer.h"

#include <algorithm>
#include <array>

#include "core/strings.h"

namespace tactus {

std::vector<std::string> Tokenizer::words(std::string_view text) const {
  return detail::split_at_spaces(text);
}

std::int64_t Tokenizer::bytes_in(TokenId id) const {
  if (is_special(id)) return 0;
  // Decoding may drop the space or the mark before a text's first token.
  const std::array twice = {id, id};
  return std::ssize(decode(twice)) - std::ssize(decode({&id, 1}));
}

std::vector<TokenId> detail::encode_around(std::span<const SpeltToken> spelt, std::string_view text,
                                           const PlainEncoder& encode_plain) {
  std::vector<TokenId> ids;
  ids.reserve(text.size() / 4);
  std::size_t plain_from = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '[' && text[at] != '<') continue;
    const auto token = std::ranges::find_if(
        spelt, [&](const SpeltToken& each) { return text.substr(at).starts_with(each.text); });
    if (token == spelt.end()) continue;
    encode_plain(text.substr(plain_from, at - plain_from), ids);
    ids.push_back(token->id);
    plain_from = at + token->text.size();
    at = plain_from - 1;
  }
  encode_plain(text.substr(plain_from), ids);
  return ids;
}

}  // namespace tactus
