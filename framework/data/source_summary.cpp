#include "tactus/data/source_summary.h"

#include <algorithm>
#include <array>
#include <format>

#include "core/strings.h"

namespace tactus {

std::string SourceSummary::describe_long_rows() const {
  using detail::with_commas;
  constexpr std::array kFates = {"truncated to", "split at", "skipped for having more than"};
  const double share_lost = static_cast<double>(lost_tokens) /
                            static_cast<double>(std::max({tokens, lost_tokens, std::int64_t{1}}));
  return std::format("{} of {} rows were {} {} tokens, which loses {}", with_commas(long_rows),
                     with_commas(rows), kFates.at(static_cast<std::size_t>(too_long)), max_length,
                     lost_tokens == 0 ? "nothing"
                                      : std::format("{} tokens ({:.1f}%)", with_commas(lost_tokens),
                                                    100 * share_lost));
}

}  // namespace tactus
