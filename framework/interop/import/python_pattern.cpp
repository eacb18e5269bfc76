#include "interop/import/python_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <format>

#include "core/byte_reader.h"
#include "core/strings.h"

namespace tactus::detail {

PythonPattern::PythonPattern(std::string_view source) {
  int error = 0;
  PCRE2_SIZE place = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                            PCRE2_ANCHORED, &error, &place, nullptr),
              pcre2_code_free);
  if (!code_) throw Malformed(std::format("{} is no regular expression", excerpt(source)));
}

bool PythonPattern::matches(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const int result = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                                 text.size(), 0, 0, match.get(), nullptr);
  if (result >= 0 || result == PCRE2_ERROR_NOMATCH) return result >= 0;
  throw Malformed("a regular expression backtracks too much");
}

}  // namespace tactus::detail
