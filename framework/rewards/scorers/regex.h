#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tactus::detail {

/// A regular expression of PCRE2 over UTF-8, with limits on its time and memory.
class Regex {
 public:
  /// The whole match and then each group, as parts of the text. A group may have taken no part.
  struct Match {
    std::string_view whole;
    std::vector<std::optional<std::string_view>> groups;
  };

  /// A mistake is an InputError with its place in the source.
  explicit Regex(std::string_view source);

  bool has_groups() const;
  /// The first match from that byte on. One that goes past a limit is an InputError.
  std::optional<Match> find(std::string_view text, std::size_t from = 0) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace tactus::detail
