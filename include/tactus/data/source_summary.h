#pragma once

#include <cstdint>
#include <string>

namespace tactus {

/// What becomes of a row with more tokens than a sample may have.
enum class TooLong : std::uint8_t { Truncate, Split, Skip };

/// What became of the rows of one source of a dataset.
struct SourceSummary {
  /// Its files, as messages name them.
  std::string name;
  std::int64_t rows = 0;
  std::int64_t tokens = 0;
  /// The rows that have over `max_length` tokens, and how many tokens that costs.
  std::int64_t long_rows = 0;
  std::int64_t lost_tokens = 0;
  std::int64_t max_length = 0;
  TooLong too_long = TooLong::Truncate;
  /// The questions that their context does not answer.
  std::int64_t unanswerable = 0;
  /// In a mix: its share of an epoch's samples, and how often each of its own comes up there.
  double share = 1;
  double repeats = 1;

  /// Such as "3 of 80 rows were truncated to 512 tokens, which loses 95 tokens (1.2%)".
  std::string describe_long_rows() const;
};

}  // namespace tactus
