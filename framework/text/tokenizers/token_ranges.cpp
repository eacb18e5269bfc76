#include "text/tokenizers/token_ranges.h"

#include <algorithm>
#include <array>

#include "text/tokenizers/pipeline/characters.h"

namespace tactus::detail {
namespace {

constexpr std::int32_t kReplacementCharacter = 0xFFFD;

// What no tokenizer's normalization changes: a text without case, accents, spaces and controls.
struct Skeleton {
  explicit Skeleton(std::string_view text) {
    for (std::size_t at = 0; at < text.size();) {
      const auto [code, size] = first_character(text.substr(at));
      add(code, {at, at + size});
      at += size;
    }
  }

  std::u32string letters;
  /// For each letter, the character that it comes from, with any marks after that.
  std::vector<TextRange> sources;

 private:
  void add(std::int32_t code, TextRange source) {
    constexpr auto kOptions = static_cast<utf8proc_option_t>(
        UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_STRIPMARK);
    std::array<utf8proc_int32_t, 32> parts{};
    int unused = 0;
    const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), kOptions, &unused);
    for (const std::int32_t part : std::span(parts).first(count)) {
      if (utf8proc_category(part) >= UTF8PROC_CATEGORY_ZS || part == kReplacementCharacter) {
        continue;
      }
      letters += static_cast<char32_t>(part);
      sources.push_back(source);
    }
    if (count > 0) return;
    for (auto last = sources.rbegin(); last != sources.rend() && last->end == source.begin;
         ++last) {
      last->end = source.end;
    }
  }
};

class TokenFollower {
 public:
  TokenFollower(std::string_view text, const Tokenizer& tokenizer)
      : text_(text), tokenizer_(tokenizer), skeleton_(text) {}

  /// Passes the first tokens that make whole characters, and adds a range for each.
  void follow(std::span<const TokenId> ids, std::vector<TextRange>& ranges) {
    if (ids[0] == tokenizer_.special().unknown) {
      const std::size_t letters = unknown_letters();
      ranges.push_back(range_of(0, letters));
      next_ += letters;
      return;
    }
    constexpr std::size_t kMostTokens = 16;
    std::size_t count = 1;
    std::string spelt = tokenizer_.decode(ids.first(1));
    while (spelt.ends_with("\uFFFD") && count < std::min(ids.size(), kMostTokens)) {
      spelt = tokenizer_.decode(ids.first(++count));
    }
    if (spelt.starts_with("##") && tokenizer_.continues_word(ids[0])) spelt.erase(0, 2);
    const std::size_t letters = find(Skeleton(spelt).letters);
    if (count > 1 && letters > 0) {
      follow_bytes(ids.first(count), spelt, ranges);
    } else {
      ranges.insert(ranges.end(), count, range_of(0, letters));
    }
    next_ += letters;
  }

 private:
  // A character belongs to each token that has some of its bytes.
  void follow_bytes(std::span<const TokenId> ids, std::string_view spelt,
                    std::vector<TextRange>& ranges) const {
    const auto letters_before = [&](std::size_t byte, bool rounds_up) {
      while (byte < spelt.size() && !starts_character(spelt[byte])) {
        byte = rounds_up ? byte + 1 : byte - 1;
      }
      return Skeleton(spelt.substr(0, byte)).letters.size();
    };
    std::size_t begin = 0;
    for (const TokenId id : ids) {
      const std::size_t end = begin + tokenizer_.bytes_in(id);
      ranges.push_back(range_of(letters_before(begin, false), letters_before(end, true)));
      begin = end;
    }
  }

  // Returns their number, after skipping what the tokenizer has dropped.
  std::size_t find(const std::u32string& letters) {
    constexpr std::size_t kMostDropped = 8;
    const std::size_t found = std::u32string_view(skeleton_.letters)
                                  .substr(next_, letters.size() + kMostDropped)
                                  .find(letters);
    if (found == std::u32string_view::npos) return 0;
    next_ += found;
    return letters.size();
  }

  // The longest stretch that is one unknown token by itself.
  std::size_t unknown_letters() const {
    constexpr std::size_t kLongestTried = 200;
    const std::span rest = std::span(skeleton_.sources).subspan(next_);
    std::size_t longest = 0;
    for (std::size_t count = 1; count <= rest.size(); ++count) {
      const std::string_view stretch =
          text_.substr(rest[0].begin, rest[count - 1].end - rest[0].begin);
      if (longest >= kLongestTried || is_unknown(stretch)) {
        longest = count;
      } else if (longest > 0 || count > kLongestTried) {
        break;
      }
      if (count < rest.size() && longest > 0 && has_space_between(rest[count - 1], rest[count])) {
        break;
      }
    }
    return longest;
  }

  bool has_space_between(TextRange last, TextRange letter) const {
    return letter.begin > last.end &&
           is_white_space(last_character(text_.substr(0, letter.begin)).code);
  }

  bool is_unknown(std::string_view stretch) const {
    std::vector<TokenId> ids = tokenizer_.encode(stretch);
    // SentencePiece puts its mark for a space first.
    if (ids.size() == 2 && Skeleton(tokenizer_.decode({ids.data(), 1})).letters.empty()) {
      ids.erase(ids.begin());
    }
    return ids.size() == 1 && ids[0] == tokenizer_.special().unknown;
  }

  // Of letters `first` to `end` of those that are next.
  TextRange range_of(std::size_t first, std::size_t end) const {
    const std::vector<TextRange>& sources = skeleton_.sources;
    const std::size_t passed = next_ + end > 0 ? sources[next_ + end - 1].end : 0;
    return {first < end ? sources[next_ + first].begin : passed, passed};
  }

  std::string_view text_;
  const Tokenizer& tokenizer_;
  Skeleton skeleton_;
  std::size_t next_ = 0;
};

}  // namespace

std::vector<TextRange> token_ranges(std::string_view text, std::span<const TokenId> ids,
                                    const Tokenizer& tokenizer) {
  TokenFollower follower(text, tokenizer);
  std::vector<TextRange> ranges;
  while (ranges.size() < ids.size()) follower.follow(ids.subspan(ranges.size()), ranges);
  return ranges;
}

}  // namespace tactus::detail
