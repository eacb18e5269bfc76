#pragma once

#include <nlohmann/json_fwd.hpp>

#include "text/labels/label_collector.h"

namespace tactus::detail {

/// What was found in the rows. The store keeps it, so that every start can report it.
class RowTally {
 public:
  explicit RowTally(const Tokenizer& tokenizer) : unknown_token_(tokenizer.special().unknown) {}

  void count_tokens(std::span<const TokenId> ids);
  /// Only the first few are kept.
  void warn(const std::string& message);
  nlohmann::json notes() const;

  std::int64_t rows = 0;
  std::int64_t too_long = 0;
  std::int64_t lost_tokens = 0;
  std::int64_t empty = 0;
  std::int64_t unanswerable = 0;
  LabelCollector labels;

 private:
  TokenId unknown_token_;
  std::int64_t tokens_ = 0;
  std::int64_t unknown_ = 0;
  std::vector<std::string> warnings_;
  std::int64_t warning_count_ = 0;
};

}  // namespace tactus::detail
