#include "text/tokenizers/pipeline/wordpiece_model.h"

#include <algorithm>

namespace tactus::detail {

void WordPieceModel::encode(std::string_view word, std::vector<TokenId>& ids) const {
  const std::size_t before = ids.size();
  bool is_known = std::ssize(word) <= longest_word_ ||
                  std::ranges::count_if(word, starts_character) <= longest_word_;
  while (is_known && !word.empty()) {
    const TokenTable& pieces = ids.size() == before ? starts_ : continuations_;
    std::size_t size = word.size();
    TokenId id = pieces.find(word);
    while (id == kNoToken && size > 1) id = pieces.find(word.substr(0, --size));
    is_known = id != kNoToken;
    ids.push_back(id);
    word.remove_prefix(size);
  }
  if (is_known) return;
  ids.resize(before);
  ids.push_back(unknown_);
}

}  // namespace tactus::detail
