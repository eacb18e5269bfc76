#include "text/templates/lexer.h"

#include <algorithm>
#include <charconv>

#include "text/templates/failure.h"
#include "text/templates/text.h"

namespace tactus::detail::jinja {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Token> run() && {
    while (at_ < source_.size()) {
      read_text();
      if (rest().starts_with("{#")) {
        skip_comment();
      } else if (!rest().empty()) {
        read_tag();
      }
    }
    tokens_.push_back({Token::Type::End, "", at_});
    return std::move(tokens_);
  }

 private:
  std::string_view rest() const { return source_.substr(at_); }
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
  }
  bool accept(std::string_view text) {
    if (!rest().starts_with(text)) return false;
    at_ += text.size();
    return true;
  }
  void skip_space() { at_ = source_.size() - strip_left(rest()).size(); }
  void skip_while(bool (*belongs)(char)) {
    while (belongs(peek())) ++at_;
  }
  void add_since(std::size_t start, Token::Type type) {
    tokens_.push_back({type, std::string(source_.substr(start, at_ - start)), start});
  }
  bool at_tag() const {
    return peek() == '{' && (peek(1) == '{' || peek(1) == '%' || peek(1) == '#');
  }

  void read_text() {
    const std::size_t start = at_;
    while (at_ < source_.size() && !at_tag()) ++at_;
    std::string_view text = source_.substr(start, at_ - start);
    if (peek(2) == '-') {
      text = strip_right(text);
    } else if (at_tag() && peek(1) != '{' && peek(2) != '+') {
      const std::size_t line = text.rfind('\n') + 1;
      const bool starts_line = line > 0 || start == 0 || source_[start - 1] == '\n';
      if (starts_line && strip_left(text.substr(line)).empty()) text = text.substr(0, line);
    }
    if (!text.empty()) tokens_.push_back({Token::Type::Text, std::string(text), start});
  }

  void skip_sign() {
    if (peek() == '-' || peek() == '+') ++at_;
  }

  void skip_comment() {
    const std::size_t start = at_;
    at_ += 2;
    skip_sign();
    while (!accept_end("#}")) {
      if (++at_ >= source_.size()) throw Failure("the comment is not closed", start);
    }
  }

  /// Also passes the white space that goes with the delimiter.
  bool accept_end(std::string_view end) {
    const bool is_block = end != "}}";
    const char sign = peek();
    const std::size_t signs = sign == '-' || (sign == '+' && is_block) ? 1 : 0;
    if (!rest().substr(signs).starts_with(end)) return false;
    at_ += signs + end.size();
    if (sign == '-') skip_space();
    if (signs == 0 && is_block) accept("\n");
    return true;
  }

  void read_tag() {
    const std::size_t start = at_;
    const std::string end = peek(1) == '{' ? "}}" : "%}";
    at_ += 2;
    add_since(start, Token::Type::Symbol);
    skip_sign();
    open_braces_ = 0;
    for (skip_space(); !rest().empty(); skip_space()) {
      const std::size_t offset = at_;
      if (open_braces_ <= 0 && accept_end(end)) {
        tokens_.push_back({Token::Type::Symbol, end, offset});
        return;
      }
      read_token();
    }
    throw Failure("the tag is not closed", start);
  }

  void read_token() {
    const std::size_t start = at_;
    if (is_digit(peek())) {
      read_number();
    } else if (is_name_character(peek())) {
      skip_while(is_name_character);
      add_since(start, Token::Type::Name);
    } else if (peek() == '"' || peek() == '\'') {
      read_string();
    } else {
      read_symbol();
    }
  }

  void read_number() {
    const std::size_t start = at_;
    skip_while(is_digit);
    // In `a.0.1`, each number is an index.
    if (source_[start - 1] != '.' && peek() == '.' && is_digit(peek(1))) {
      ++at_;
      skip_while(is_digit);
    }
    if (accept("e-") || accept("e+") || accept("E-") || accept("E+")) skip_while(is_digit);
    skip_while(is_name_character);
    add_since(start, Token::Type::Number);
  }

  void read_symbol() {
    const std::size_t start = at_;
    if (peek() == '{') ++open_braces_;
    if (peek() == '}') --open_braces_;
    const auto accept_pair = [&](std::string_view pair) { return accept(pair); };
    if (!std::ranges::any_of(std::initializer_list{"==", "!=", "<=", ">=", "//", "**"},
                             accept_pair)) {
      std::string_view text = rest();
      at_ += take_character(text).size();
    }
    add_since(start, Token::Type::Symbol);
  }

  void read_string() {
    const std::size_t start = at_;
    const char quote = source_[at_++];
    std::string text;
    while (peek() != quote) {
      if (rest().size() < 2) throw Failure("the string is not closed", start);
      text += accept("\\") ? read_escape() : std::string(1, source_[at_++]);
    }
    ++at_;
    tokens_.push_back({Token::Type::String, std::move(text), start});
  }

  std::string read_escape() {
    constexpr std::string_view kLetters = "abfnrtv\\'\"";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
    if (const std::size_t known = kLetters.find(peek()); known != std::string_view::npos) {
      ++at_;
      return {kMeanings[known]};
    }
    if (accept("\n")) return "";
    if (accept("x")) return read_code(2, 16);
    if (accept("u")) return read_code(4, 16);
    if (accept("U")) return read_code(8, 16);
    if (peek() >= '0' && peek() <= '7') return read_code(3, 8);
    if (peek() == 'N') throw unsupported("the escape \\N", at_);
    return "\\";
  }

  /// An octal code may have fewer digits.
  std::string read_code(std::size_t size, int base) {
    const std::string_view digits = rest().substr(0, size);
    std::uint32_t code = 0;
    const char* const first = std::to_address(digits.begin());
    const std::size_t used = std::from_chars(first, first + digits.size(), code, base).ptr - first;
    if ((base == 16 && used != size) || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
      throw Failure("the escape is not that of a character", at_);
    }
    at_ += used;
    return encode_character(static_cast<std::int32_t>(code));
  }

  std::string_view source_;
  std::size_t at_ = 0;
  int open_braces_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::string normalise_lines(std::string_view source) {
  std::string lines;
  char previous = '\0';
  for (const char c : source) {
    if (c != '\n' || previous != '\r') lines += c == '\r' ? '\n' : c;
    previous = c;
  }
  if (lines.ends_with('\n')) lines.pop_back();
  return lines;
}

std::vector<Token> tokenize(std::string_view source) { return Lexer(source).run(); }

}  // namespace tactus::detail::jinja
