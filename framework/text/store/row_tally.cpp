#include "text/store/row_tally.h"

#include <algorithm>
#include <format>

namespace tactus::detail {

void RowTally::count_tokens(std::span<const TokenId> ids) {
  tokens_ += std::ssize(ids);
  unknown_ += std::ranges::count(ids, unknown_token_);
}

void RowTally::warn(const std::string& message) {
  constexpr std::int64_t kMostKept = 10;
  if (++warning_count_ <= kMostKept) warnings_.push_back(message);
}

nlohmann::json RowTally::notes() const {
  std::vector<std::string> warnings = warnings_;
  if (const std::int64_t more = warning_count_ - std::ssize(warnings_); more > 0) {
    warnings.push_back(std::format("{} more warnings about these rows are not shown", more));
  }
  return {{"rows", rows},
          {"tokens", tokens_},
          {"unknown", unknown_},
          {"too_long", too_long},
          {"empty", empty},
          {"labels", labels.found()},
          {"lost_tokens", lost_tokens},
          {"unanswerable", unanswerable},
          {"warnings", warnings}};
}

}  // namespace tactus::detail
