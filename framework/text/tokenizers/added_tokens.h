#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "tactus/tokenizers/tokenizer.h"

namespace tactus::detail {

/// A token that is kept whole wherever it stands, with Hugging Face's names for its flags.
struct AddedToken {
  std::string content;
  TokenId id = 0;
  bool special = true;
  /// It is looked for in the normalized text, so in any letter case if the model is uncased.
  bool normalized = false;
  /// It is not found as part of a longer word.
  bool single_word = false;
  /// It swallows the white space on that side.
  bool lstrip = false;
  bool rstrip = false;
};

/// Finds added tokens in valid UTF-8: the leftmost first, and of those the longest.
class AddedTokenFinder {
 public:
  explicit AddedTokenFinder(std::vector<AddedToken> tokens);

  bool empty() const { return tokens_.empty(); }
  /// Appends their ids, and leaves what is between them to `encode_plain`.
  void encode(std::string_view text, std::vector<TokenId>& ids,
              const PlainEncoder& encode_plain) const;

 private:
  const AddedToken* longest_at_start(std::string_view text) const;

  /// Sorted by content.
  std::vector<AddedToken> tokens_;
  std::bitset<256> first_bytes_;
};

}  // namespace tactus::detail
