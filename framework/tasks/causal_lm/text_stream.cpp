#include "tasks/causal_lm/text_stream.h"

#include <algorithm>

#include "core/strings.h"

namespace tactus::tasks {

std::string TextStream::text_not_given() const {
  const std::string before = tokenizer_->decode(std::span(ids_).first(given_));
  const std::string all = tokenizer_->decode(ids_);
  std::size_t shared = std::ranges::mismatch(before, all).in2 - all.begin();
  while (shared > 0 && !detail::starts_character(all[shared])) --shared;
  return all.substr(shared);
}

std::string TextStream::add(TokenId id) {
  // What a decoder makes of the first bytes of a character.
  constexpr std::string_view kReplacement = "\uFFFD";
  ids_.push_back(id);
  const std::string text = text_not_given();
  return text.empty() || text.ends_with(kReplacement) ? "" : finish();
}

std::string TextStream::finish() {
  std::string text = text_not_given();
  ids_.erase(ids_.begin(), ids_.begin() + static_cast<std::ptrdiff_t>(given_));
  given_ = ids_.size();
  return text;
}

}  // namespace tactus::tasks
