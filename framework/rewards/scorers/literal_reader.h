#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace tactus::detail {

/// Reads the pieces of a call from the front of a text. After a failure its place is unspecified.
class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  /// Passes over spaces, and then over this if it comes next.
  bool take(std::string_view token);
  /// All before the next such token, which it passes over too.
  std::optional<std::string_view> until(std::string_view token);
  /// A function's or an argument's name. Empty if none comes next.
  std::string name();

  /// A value in strict JSON.
  std::optional<nlohmann::json> json();
  /// A value as Python or JSON spell it.
  std::optional<nlohmann::json> literal(std::size_t depth = 0);
  /// Python's `a=1, b='x')`, as an object.
  std::optional<nlohmann::json> keyword_arguments();

 private:
  std::optional<nlohmann::json> quoted();
  std::optional<nlohmann::json> bare_word();
  /// Calls `read` for each item up to the closing bracket.
  template <class Read>
  bool items(std::string_view closing, const Read& read);

  std::string_view rest_;
};

}  // namespace tactus::detail
