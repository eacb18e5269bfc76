#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "tactus/train/callback.h"

namespace tactus {

/// The figures of one step or one evaluation, or those logged at an event outside either.
struct Record {
  /// Whether the figures are those of a step, an evaluation or another event.
  enum class Kind : std::uint8_t { Train, Eval, Event };

  Kind kind;
  /// The totals after the latest step, with any epoch that it completed.
  Timestamp timestamp;
  /// The evaluator's or the event's name.
  std::string source;
  /// The samples that an evaluation scored.
  std::int64_t count = 0;
  std::map<std::string, double> values;
  std::map<std::string, Attachment> attachments;
  /// Of those values that are a Benchmark's scores.
  std::map<std::string, double> standard_errors;
};

/// A callback that runs after the others and receives what they logged.
class Logger : public Callback {
 public:
  /// On a GPU a step's record comes during the next step. The state's clock, loss and learning rate
  /// are those of the record.
  virtual void record(const Record& record, const State& state) = 0;
};

namespace detail {

/// Whether Tactus writes this key of a record itself.
inline bool is_reserved_key(std::string_view key) {
  constexpr auto kReserved =
      std::to_array<std::string_view>({"kind", "epoch", "batch", "sample", "token", "seconds",
                                       "loss", "lr", "evaluator", "count", "event"});
  return std::ranges::find(kReserved, key) != kReserved.end();
}

}  // namespace detail
}  // namespace tactus
