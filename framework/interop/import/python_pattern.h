#pragma once

#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace tactus::detail {

/// A regular expression that a file holds for Python's `re.match`, which matches at the start of a
/// text. One that is wrong, or backtracks too much, throws Malformed.
class PythonPattern {
 public:
  explicit PythonPattern(std::string_view source);

  bool matches(std::string_view text) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace tactus::detail
