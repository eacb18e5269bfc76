#include "text/templates/printing.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "text/templates/access.h"
#include "text/templates/failure.h"
#include "text/templates/operators.h"
#include "text/templates/text.h"

namespace tactus::detail::jinja {
namespace {

std::string number_text(const Value& value) {
  if (value.is_whole()) return std::to_string(value.as_integer());
  const double number = value.as_real();
  if (!std::isfinite(number)) throw unsupported("printing a float that is not finite");
  const bool is_plain = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16);
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 32> digits{};
  const std::string text(digits.data(),
                         std::to_chars(digits.data(), digits.end(), number, format).ptr);
  return is_plain && text.find('.') == std::string::npos ? text + ".0" : text;
}

std::string hex_escape(char letter, std::int32_t code, int digits) {
  std::string escape = {'\\', letter};
  while (digits-- > 0) escape += "0123456789abcdef"[(code >> (4 * digits)) & 15];
  return escape;
}

/// The escape of a character that is among `characters`, or nothing.
std::string short_escape(std::string_view character, std::string_view characters,
                         std::string_view letters) {
  const std::size_t index = characters.find(character[0]);
  return index == std::string_view::npos ? "" : std::string{'\\', letters[index]};
}

std::string python_character(std::string_view character, char quote) {
  if (character[0] == quote) return {'\\', quote};
  if (auto escape = short_escape(character, "\\\n\r\t", "\\nrt"); !escape.empty()) return escape;
  if (is_printable(character)) return std::string(character);
  const std::int32_t code = code_point(character);
  if (code < 0x100) return hex_escape('x', code, 2);
  return code < 0x10000 ? hex_escape('u', code, 4) : hex_escape('U', code, 8);
}

std::string json_character(std::string_view character, bool ensure_ascii) {
  if (auto escape = short_escape(character, "\"\\\b\f\n\r\t", "\"\\bfnrt"); !escape.empty()) {
    return escape;
  }
  const std::int32_t code = code_point(character);
  if (code >= ' ' && (code < 0x7F || !ensure_ascii)) return std::string(character);
  if (code < 0x10000) return hex_escape('u', code, 4);
  return hex_escape('u', 0xD800 + ((code - 0x10000) >> 10), 4) +
         hex_escape('u', 0xDC00 + (code & 0x3FF), 4);
}

/// Python's `repr`.
void write_python(Arena& arena, std::string& out, const Value& value, int depth) {
  arena.spend(1);
  check_nesting(depth);
  if (value.is_markup()) throw unsupported("printing a safe string in a list or a dict");
  if (value.is(Kind::String)) {
    std::string_view rest = value.as_string();
    const auto has = [&](char c) { return rest.find(c) != std::string_view::npos; };
    const char quote = has('\'') && !has('"') ? '"' : '\'';
    arena.append(out, {&quote, 1});
    while (!rest.empty()) arena.append(out, python_character(take_character(rest), quote));
    arena.append(out, {&quote, 1});
    return;
  }
  if (!value.is_array() && !value.is(Kind::Dict)) {
    arena.append(out, value.is(Kind::Undefined) ? "Undefined" : to_text(arena, value));
    return;
  }
  std::string_view brackets = value.is(Kind::List) ? "[]" : "{}";
  if (value.is(Kind::Tuple)) brackets = value.items().size() == 1 ? "(,)" : "()";
  arena.append(out, brackets.substr(0, 1));
  for (std::size_t i = 0; i < value.items().size(); ++i) {
    if (i > 0) arena.append(out, value.is(Kind::Dict) && i % 2 == 1 ? ": " : ", ");
    write_python(arena, out, value.items()[i], depth + 1);
  }
  arena.append(out, brackets.substr(1));
}

class JsonWriter {
 public:
  JsonWriter(Arena& arena, const JsonStyle& style) : arena_(arena), style_(style) {}

  void write(const Value& value, int depth) {
    arena_.spend(1);
    check_nesting(depth);
    if (value.is(Kind::String)) {
      write_string(value.as_string());
    } else if (value.is_array()) {
      write_items("[]", value.items(), depth);
    } else if (value.is(Kind::Dict)) {
      std::vector<Value> pairs = pairs_of(arena_, value);
      if (style_.sort_keys) {
        std::ranges::stable_sort(pairs, [&](const Value& a, const Value& b) {
          return std::is_lt(order_of(arena_, a, b));
        });
      }
      write_items("{}", pairs, depth);
    } else {
      put(scalar(value));
    }
  }

  const std::string& text() const { return text_; }

 private:
  static std::string scalar(const Value& value) {
    if (value.is(Kind::None)) return "null";
    if (value.is(Kind::Boolean)) return value.is_true() ? "true" : "false";
    if (!value.is_number()) value.reject("a value that JSON can hold");
    return number_text(value);
  }

  void put(std::string_view text) { arena_.append(text_, text); }

  void start_line(int depth) {
    if (!style_.indent) return;
    put("\n");
    arena_.spend(depth);
    for (int i = 0; i < depth; ++i) put(*style_.indent);
  }

  void write_string(std::string_view rest) {
    arena_.spend(rest.size());
    put("\"");
    while (!rest.empty()) put(json_character(take_character(rest), style_.ensure_ascii));
    put("\"");
  }

  void write_items(std::string_view brackets, Value::Items items, int depth) {
    put(brackets.substr(0, 1));
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (i > 0) put(style_.item_separator);
      start_line(depth + 1);
      if (brackets == "{}") {
        const Value& key = items[i].items()[0];
        write_string(key.is(Kind::String) ? std::string(key.as_string()) : scalar(key));
        put(style_.key_separator);
      }
      write(brackets == "{}" ? items[i].items()[1] : items[i], depth + 1);
    }
    if (!items.empty()) start_line(depth);
    put(brackets.substr(1));
  }

  Arena& arena_;
  const JsonStyle& style_;
  std::string text_;
};

}  // namespace

std::string_view to_text(Arena& arena, const Value& value) {
  if (value.is(Kind::String)) return value.as_string();
  if (value.is(Kind::Undefined)) return "";
  if (value.is(Kind::None)) return "None";
  if (value.is(Kind::Boolean)) return value.is_true() ? "True" : "False";
  if (value.is_number()) return arena.string(number_text(value)).as_string();
  if (!value.is_array() && !value.is(Kind::Dict)) {
    throw unsupported("printing " + value.description());
  }
  std::string text;
  write_python(arena, text, value, 0);
  return arena.string(text).as_string();
}

std::string_view to_html(Arena& arena, const Value& value) {
  if (value.is_markup()) return value.as_string();
  constexpr std::string_view kSpecial = "&<>'\"";
  constexpr std::array kEntities = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  std::string html;
  for (const char& c : to_text(arena, value)) {
    const std::size_t index = kSpecial.find(c);
    arena.append(html, index < kSpecial.size() ? kEntities.at(index) : std::string_view(&c, 1));
  }
  return arena.string(html).as_string();
}

std::string_view to_json(Arena& arena, const Value& value, const JsonStyle& style) {
  JsonWriter writer(arena, style);
  writer.write(value, 0);
  return arena.string(writer.text()).as_string();
}

}  // namespace tactus::detail::jinja
