#include "rewards/scorers/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <format>

#include "core/strings.h"
#include "tactus/core/errors.h"

namespace tactus::detail {
namespace {

constexpr std::uint32_t kMostMatchSteps = 1'000'000;
constexpr std::uint32_t kMostMatchKibibytes = 64 * 1024;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string cause_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

PCRE2_SPTR units_of(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

}  // namespace

struct Regex::Compiled {
  Owned<pcre2_code> code{nullptr, pcre2_code_free};
  Owned<pcre2_match_context> limits{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  std::uint32_t groups = 0;
};

Regex::Regex(std::string_view source) {
  const auto compiled = std::make_shared<Compiled>();
  int error = 0;
  PCRE2_SIZE offset = 0;
  compiled->code.reset(
      pcre2_compile(units_of(source), source.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C,
                    &error, &offset, nullptr));
  if (!compiled->code) {
    throw InputError(std::format("{}, at byte {} of {}", cause_of(error), offset, excerpt(source)));
  }
  pcre2_pattern_info(compiled->code.get(), PCRE2_INFO_CAPTURECOUNT, &compiled->groups);
  pcre2_set_match_limit(compiled->limits.get(), kMostMatchSteps);
  pcre2_set_heap_limit(compiled->limits.get(), kMostMatchKibibytes);
  compiled_ = compiled;
}

bool Regex::has_groups() const { return compiled_->groups > 0; }

std::optional<Regex::Match> Regex::find(std::string_view text, std::size_t from) const {
  const Owned<pcre2_match_data> data(
      pcre2_match_data_create_from_pattern(compiled_->code.get(), nullptr), pcre2_match_data_free);
  const int result = pcre2_match(compiled_->code.get(), units_of(text), text.size(), from, 0,
                                 data.get(), compiled_->limits.get());
  if (result == PCRE2_ERROR_NOMATCH) return {};
  if (result < 0) {
    throw InputError(
        std::format("the pattern backtracks too much on {}: {}", excerpt(text), cause_of(result)));
  }
  const PCRE2_SIZE* const ends = pcre2_get_ovector_pointer(data.get());
  const auto part = [&](std::size_t i) {
    return text.substr(ends[2 * i], ends[(2 * i) + 1] - ends[2 * i]);
  };
  Match match{part(0)};
  for (std::size_t i = 1; i <= compiled_->groups; ++i) {
    match.groups.push_back(ends[2 * i] == PCRE2_UNSET ? std::nullopt : std::optional(part(i)));
  }
  return match;
}

}  // namespace tactus::detail
