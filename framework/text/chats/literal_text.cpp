#include "text/chats/literal_text.h"

#include <algorithm>
#include <iterator>

#include "core/utf8.h"
#include "text/chats/turn_markers.h"

namespace tactus::detail {
namespace {

// Unicode reserves it for a program's own use.
constexpr std::string_view kLiteralMark = "\uFDD0";

}  // namespace

LiteralText::LiteralText(const Tokenizer& tokenizer)
    : tokenizer_(&tokenizer), spellings_(closing_markers(tokenizer)) {
  for (TokenId id = 0; id < tokenizer.size(); ++id) {
    if (tokenizer.is_special(id)) spellings_.push_back(tokenizer.token(id));
  }
  std::erase(spellings_, "");
}

std::string LiteralText::marked(std::string text) const {
  for (const std::string& spelling : spellings_) {
    for (std::size_t at = text.find(spelling); at != std::string::npos;
         at = text.find(spelling, at + kLiteralMark.size())) {
      at += first_character(spelling).size;
      text.insert(at, kLiteralMark);
    }
  }
  // A normalizer can make a special token of what does not spell one, such as its capitals.
  const auto is_marker = [this](TokenId id) {
    return tokenizer_->is_special(id) && id != tokenizer_->special().unknown;
  };
  if (std::ranges::none_of(encode(text), is_marker)) return text;
  std::string apart;
  for_each_character(text, [&](std::int32_t /*code*/, std::string_view bytes) {
    apart.append(bytes).append(kLiteralMark);
  });
  return apart;
}

std::vector<TokenId> LiteralText::encode(std::string_view rendered) const {
  std::vector<TokenId> ids;
  for (std::size_t from = 0; from < rendered.size();) {
    const std::size_t mark = std::min(rendered.find(kLiteralMark, from), rendered.size());
    std::ranges::copy(tokenizer_->encode(rendered.substr(from, mark - from)),
                      std::back_inserter(ids));
    from = mark + kLiteralMark.size();
  }
  return ids;
}

}  // namespace tactus::detail
