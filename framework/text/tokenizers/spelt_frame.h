#pragma once

#include <algorithm>
#include <span>

#include "tactus/tokenizers/tokenizer.h"

namespace tactus::detail {

/// A text's ids without those of `ends` that it spells itself, so that framing it does not double
/// them.
inline std::vector<TokenId> without_ends(std::span<const TokenId> ids, const Frame::Ends& ends) {
  const auto& [before, after] = ends;
  if (ids.size() >= before.size() && std::ranges::equal(ids.first(before.size()), before)) {
    ids = ids.subspan(before.size());
  }
  if (ids.size() >= after.size() && std::ranges::equal(ids.last(after.size()), after)) {
    ids = ids.first(ids.size() - after.size());
  }
  return {ids.begin(), ids.end()};
}

}  // namespace tactus::detail
