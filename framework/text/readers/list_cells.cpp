#include "text/readers/list_cells.h"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <format>

#include "core/strings.h"
#include "core/utf8.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

class ListParser {
 public:
  explicit ListParser(std::string_view text) : rest_(trim(text)) {}

  std::optional<json> parse() {
    const bool is_call = take("array(");
    if (!take("[")) return {};
    json list = json::array();
    for (skip_spaces(); !take("]"); skip_spaces()) {
      std::optional<json> next = item();
      if (!next) return {};
      list.push_back(std::move(*next));
      skip_spaces();
      take(",");
    }
    // array([…], dtype='<U3')
    const bool is_whole = is_call ? rest_.ends_with(')') : rest_.empty();
    return is_whole ? std::optional(list) : std::nullopt;
  }

 private:
  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void skip_spaces() { rest_ = trim(rest_); }

  std::optional<json> item() {
    if (take("...")) return json();
    if (!take("np.")) return scalar();
    // np.str_('O'), np.int64(3)
    rest_.remove_prefix(std::min(rest_.find('('), rest_.size()));
    if (!take("(")) return {};
    std::optional<json> inner = scalar();
    if (!take(")")) return {};
    return inner;
  }

  std::optional<json> scalar() {
    if (take("'")) return string_until("'");
    if (take("\"")) return string_until("\"");
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t\n,])"));
    rest_.remove_prefix(word.size());
    if (const std::optional<std::int64_t> whole = parse_integer(word)) return *whole;
    if (const std::optional<double> real = parse_real(word)) return *real;
    return {};
  }

  std::optional<json> string_until(std::string_view quote) {
    std::string text;
    while (!take(quote)) {
      const bool is_escaped = take("\\");
      if (rest_.empty()) return {};
      const char next = rest_.front();
      rest_.remove_prefix(1);
      if (!is_escaped) {
        text += next;
      } else if (!append_escaped(next, text)) {
        return {};
      }
    }
    return text;
  }

  bool append_escaped(char letter, std::string& text) {
    constexpr std::string_view kLetters = "nrtbf\\'\"/";
    constexpr std::string_view kMeanings = "\n\r\t\b\f\\'\"/";
    if (const std::size_t at = kLetters.find(letter); at != std::string_view::npos) {
      text += kMeanings[at];
      return true;
    }
    // \xe9, \u00e9 or \U000000e9
    const std::size_t form = std::string_view("xuU").find(letter);
    std::int32_t code = form != std::string_view::npos ? hexadecimal(2U << form) : -1;
    // JSON writes a character beyond U+FFFF as two halves.
    if (code >= 0xD800 && code < 0xDC00 && take("\\u")) {
      code = 0x10000 + ((code - 0xD800) << 10) + (hexadecimal(4) & 0x3FF);
    }
    if (!utf8proc_codepoint_valid(code)) return false;
    append_character(code, text);
    return true;
  }

  std::int32_t hexadecimal(std::size_t digits) {
    std::int32_t code = -1;
    const std::string_view text = rest_.substr(0, digits);
    rest_.remove_prefix(text.size());
    return std::from_chars(text.begin(), text.end(), code, 16).ptr == text.end() ? code : -1;
  }

  std::string_view rest_;
};

// False if it is text that spells no list.
bool make_list(json& value, const Row& row) {
  if (!value.is_string()) return value.is_array();
  std::optional<json> list = parse_list(value.get_ref<const std::string&>());
  if (!list) return false;
  if (std::any_of(list->begin(), list->end(), std::mem_fn(&json::is_null))) {
    row.fail("NumPy has cut a list short with \"...\"; save the lists with tolist()");
  }
  value = std::move(*list);
  return true;
}

}  // namespace

std::optional<json> parse_list(std::string_view text) { return ListParser(text).parse(); }

void read_lists(Row& row, const RowSpec& spec, bool expects_lists) {
  // "[...]" is a label like any other.
  const bool has_labels = row.label != "[...]" && make_list(row.label, row);
  if (!(has_labels && spec.may_label_words) && !expects_lists) return;
  for (json& text : row.texts) {
    if (!make_list(text, row) && expects_lists && text != json("")) {
      row.fail(std::format("the other rows have a list here, and {} is not one",
                           excerpt(text.get<std::string>())));
    }
    if (!is_text(text)) row.fail("a list must hold either words or token ids");
  }
}

}  // namespace tactus::detail
