#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "text/templates/failure.h"
#include "text/templates/lexer.h"
#include "text/templates/limits.h"

namespace tactus::detail::jinja {

/// The parsers' place among the tokens. A `word` is a name or a symbol.
class TokenStream {
 public:
  explicit TokenStream(std::string_view source) : tokens_(tokenize(source)) {}

  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& take() { return tokens_[std::min(at_++, tokens_.size() - 1)]; }

  bool at(Token::Type type) const { return peek().type == type; }
  bool at(std::string_view word, std::size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.type == Token::Type::Name || token.type == Token::Type::Symbol) &&
           token.text == word;
  }
  bool at_any(std::initializer_list<std::string_view> words) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return at(word); });
  }
  bool accept(std::string_view word) {
    if (!at(word)) return false;
    take();
    return true;
  }
  void expect(std::string_view word) {
    if (!accept(word)) reject(in_quotes(word));
  }
  const std::string& take_name() {
    if (!at(Token::Type::Name)) reject("a name");
    return take().text;
  }
  [[noreturn]] void reject(const std::string& wanted) const {
    const std::string got = at(Token::Type::End) ? "the end" : in_quotes(peek().text);
    throw Failure("expected " + wanted + ", but got " + got, peek().offset);
  }

  /// Bounds the parsers' recursion.
  void descend() {
    if (++depth_ <= kDeepestNesting) return;
    throw Failure("the template is nested deeper than " + std::to_string(kDeepestNesting),
                  peek().offset);
  }
  void ascend() { --depth_; }

 private:
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace tactus::detail::jinja
