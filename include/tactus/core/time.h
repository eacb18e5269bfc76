#pragma once

#include <chrono>
#include <compare>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace tactus {

/// What a Time counts.
enum class TimeUnit : std::uint8_t {
  Iteration,  ///< `iter`: a span of several epochs
  Epoch,      ///< `ep`
  Batch,      ///< `ba`: one optimizer step
  Sample,     ///< `sp`
  Token,      ///< `tok`
  Duration,   ///< `dur`: a fraction of the run
  WallTime,   ///< `90s`, `1h30m`: time spent training
};

/// An exact, non-negative amount of training in one unit. Anything invalid throws InputError.
class Time {
 public:
  /// What count() gives for `1dur`.
  static constexpr std::int64_t kWholeRun = 1'000'000'000'000'000'000;

  Time(std::int64_t count, TimeUnit unit);
  /// A bare integer means epochs.
  template <std::integral Integer>
  Time(Integer epochs) : Time(static_cast<std::int64_t>(epochs), TimeUnit::Epoch) {}
  template <class Rep, class Period>
  Time(std::chrono::duration<Rep, Period> wall_time)
      : Time(std::chrono::nanoseconds(wall_time).count(), TimeUnit::WallTime) {}
  /// Parses "200ba", "3e4tok", "0.1dur", "1h30m" and the like.
  Time(const char* text) : Time(parse(text)) {}
  static Time parse(std::string_view text);
  /// As a run's length, it leaves the end to a stop or to the data.
  static Time forever() { return {INT64_MAX, TimeUnit::Batch}; }

  TimeUnit unit() const { return unit_; }
  /// The number of units: nanoseconds for wall time, and parts of kWholeRun for a fraction.
  std::int64_t count() const { return count_; }
  /// This fraction of `whole`, rounded up: 0.07dur of 100ba is 7ba.
  Time of(Time whole) const;
  /// The shortest text that parses back to this time.
  std::string to_string() const;

  /// Comparing different units is an error.
  std::strong_ordering operator<=>(const Time& other) const;
  bool operator==(const Time& other) const { return std::is_eq(*this <=> other); }

 private:
  std::int64_t count_;
  TimeUnit unit_;
};

}  // namespace tactus
