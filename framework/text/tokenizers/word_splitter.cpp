#include "text/tokenizers/word_splitter.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/strings.h"
#include "core/utf8.h"
#include "text/tokenizers/pipeline/characters.h"

namespace tactus::detail {
namespace {

using CodePoint = utf8proc_int32_t;

// A FixedLetter is neither lowered nor decomposed.
enum class Kind : std::uint8_t {
  Letter,
  FixedLetter,
  Dropped,
  Space,
  Punctuation,
  Ideograph,
  Accent
};

struct KindRange {
  CodePoint first;
  CodePoint last;
  Kind kind;
};

// Hugging Face's character tables are older than utf8proc's and do not follow the categories
// everywhere. These are the sorted ranges in which they differ.
constexpr auto kExceptions = std::to_array<KindRange>({
#include "text/tokenizers/character_exceptions.inc"
});

Kind kind_by_category(CodePoint code) {
  const utf8proc_category_t category = utf8proc_category(code);
  if (category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO) {
    return Kind::Punctuation;
  }
  if (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP) return Kind::Space;
  if (category >= UTF8PROC_CATEGORY_CC) return Kind::Dropped;
  return category == UTF8PROC_CATEGORY_MN ? Kind::Accent : Kind::Letter;
}

Kind kind_of(CodePoint code) {
  if (code >= 'a' && code <= 'z') return Kind::Letter;
  const auto* const range = std::ranges::lower_bound(kExceptions, code, {}, &KindRange::last);
  return range != kExceptions.end() && range->first <= code ? range->kind : kind_by_category(code);
}

int combining_class(CodePoint code) { return utf8proc_get_property(code)->combining_class; }

// Appends the canonical decomposition, keeping combining marks in their canonical order.
void append_decomposed(CodePoint code, std::vector<CodePoint>& codes) {
  std::array<CodePoint, 8> parts{};
  int unused = 0;
  const auto count =
      utf8proc_decompose_char(code, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, &unused);
  for (const CodePoint part : std::span(parts).first(count)) {
    auto at = codes.end();
    const int order = combining_class(part);
    while (order != 0 && at != codes.begin() && combining_class(*(at - 1)) > order) --at;
    codes.insert(at, part);
  }
}

std::vector<CodePoint> cleaned(std::string_view text, bool decompose) {
  std::vector<CodePoint> codes;
  codes.reserve(text.size());
  for_each_character(text, [&](CodePoint code, std::string_view /*bytes*/) {
    const Kind kind = kind_of(code);
    if (kind == Kind::Dropped) return;
    if (decompose && code >= 0x80 && kind != Kind::FixedLetter) {
      append_decomposed(code, codes);
    } else {
      codes.push_back(code);
    }
  });
  return codes;
}

using WordVisitor = std::function<void(std::string_view)>;

// Visits each character that normalization leaves, with its kind.
template <class Visitor>
void for_each_normalized(std::string_view text, Normalization rules, const Visitor& visit) {
  for (const CodePoint code : cleaned(text, rules.strips_accents)) {
    Kind kind = kind_of(code);
    if (kind == Kind::Accent && rules.strips_accents) continue;
    if (kind == Kind::Ideograph && !rules.splits_ideographs) kind = Kind::Letter;
    const bool lowers = rules.lowercase && kind != Kind::FixedLetter;
    visit(lowers ? utf8proc_tolower(code) : code, kind);
    // İ is the one capital whose small form is two characters.
    if (lowers && code == 0x130) visit(0x307, Kind::Accent);
  }
}

void split_any_text(std::string_view text, Normalization rules, const WordVisitor& visit) {
  std::string word;
  const auto end_word = [&] {
    if (!word.empty()) visit(word);
    word.clear();
  };
  for_each_normalized(text, rules, [&](CodePoint code, Kind kind) {
    const bool joins = kind == Kind::Letter || kind == Kind::FixedLetter || kind == Kind::Accent;
    if (!joins) end_word();
    if (kind != Kind::Space) append_character(code, word);
    if (!joins) end_word();
  });
  end_word();
}

// Most text is of this kind, and needs no tables.
void split_printable_ascii(std::string_view text, bool lowercase, const WordVisitor& visit) {
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  const auto joins = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || is_capital(c);
  };
  while (!text.empty()) {
    const std::size_t length = std::ranges::find_if_not(text, joins) - text.begin();
    const std::string_view word = text.substr(0, std::max<std::size_t>(length, 1));
    if (lowercase && std::ranges::any_of(word, is_capital)) {
      visit(to_lower(word));
    } else {
      visit(word);
    }
    text.remove_prefix(word.size());
  }
}

}  // namespace

void split_words(std::string_view text, Normalization rules, const WordVisitor& visit) {
  check_utf8(text);
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    bool is_plain = true;
    for (end = begin; end < text.size() && text[end] != ' '; ++end) {
      is_plain &= text[end] > ' ' && text[end] <= '~';
    }
    if (is_plain) {
      split_printable_ascii(text.substr(begin, end - begin), rules.lowercase, visit);
    } else {
      split_any_text(text.substr(begin, end - begin), rules, visit);
    }
  }
}

std::string normalized(std::string_view text, Normalization rules) {
  check_utf8(text);
  std::string result;
  for_each_normalized(text, rules, [&](CodePoint code, Kind kind) {
    if (kind == Kind::Ideograph) result += ' ';
    append_character(kind == Kind::Space ? ' ' : code, result);
    if (kind == Kind::Ideograph) result += ' ';
  });
  return result;
}

std::vector<std::string> split_at_punctuation(std::string_view word, bool splits_ideographs) {
  check_utf8(word);
  std::vector<std::string> parts;
  bool joins = false;
  for_each_character(word, [&](CodePoint code, std::string_view bytes) {
    const Kind kind = kind_of(code);
    const bool is_apart =
        kind == Kind::Punctuation || (kind == Kind::Ideograph && splits_ideographs);
    if (kind != Kind::Space && (is_apart || !joins)) parts.emplace_back();
    if (kind != Kind::Space) parts.back() += bytes;
    joins = !is_apart && kind != Kind::Space;
  });
  return parts;
}

}  // namespace tactus::detail
