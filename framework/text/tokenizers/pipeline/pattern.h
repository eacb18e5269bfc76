#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace tactus::detail {

/// A regular expression of a tokenizer.json. Those are written for Oniguruma and run here by PCRE2,
/// so syntax that the two read differently is an InputError.
class Pattern {
 public:
  static Pattern regex(std::string_view source);
  static Pattern literal(std::string_view text);
  /// From {"String": …} or {"Regex": …}.
  static Pattern from_json(const nlohmann::json& settings);

  /// Visits the matches from left to right. A pattern that backtracks too much is an InputError.
  void for_each_match(std::string_view text,
                      const std::function<void(std::size_t begin, std::size_t end)>& visit) const;
  std::string replace_all(std::string_view text, std::string_view replacement) const;

 private:
  struct Compiled;

  Pattern(const std::string& source, std::uint32_t options);

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace tactus::detail
