#include "tactus/core/time.h"

#include <random>

#include "support/workspace.h"
#include "tactus/core/errors.h"
#include "tactus/core/progress.h"

namespace tactus::test {

using namespace std::chrono_literals;

TEST_CASE("times parse in every unit") {
  const auto [text, expected] = GENERATE(table<std::string, Time>({
      {"2iter", {2, TimeUnit::Iteration}},
      {"3ep", 3},
      {" 200 BA ", {200, TimeUnit::Batch}},
      {"1.5e3sp", {1500, TimeUnit::Sample}},
      {"3e4tok", {30'000, TimeUnit::Token}},
      {"1_719_000_000_000tok", {1'719'000'000'000, TimeUnit::Token}},
      {"9223372036854775807tok", {INT64_MAX, TimeUnit::Token}},
      {"0ba", {0, TimeUnit::Batch}},
      {".25dur", {Time::kWholeRun / 4, TimeUnit::Duration}},
      {"90s", 90s},
      {"90sec", 90s},
      {"0.25s", 250ms},
      {"1h30m", 90min},
      {"1.5h", 90min},
      {"48h", 48h},
      {"1d2h3m4s", 26h + 184s},
  }));
  CAPTURE(text);
  CHECK(Time::parse(text) == expected);
}

TEST_CASE("a time that is not valid says why") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"", "expected a number"},
      {"ba", "expected a number"},
      {"NaNba", "expected a number"},
      {"inf", "expected a number"},
      {"-1ba", "negative"},
      {"1.5ba", "fractional"},
      {"1e-1ep", "fractional"},
      {"1000", "\"1000ba\""},
      {"0.5", "\"0.5dur\""},
      {"1M", "millions"},
      {"10steps", "unknown unit \"steps\""},
      {"1__0ba", "unknown unit"},
      {"1ba2", "follows the unit"},
      {"30m1h", "larger units come first"},
      {"1h30", "unknown unit"},
      {"9223372036854775808tok", "too large"},
      {"1e999ba", "too large"},
      {"1e99999999999ba", "out of range"},
  }));
  CHECK_THAT(input_error_of([&] { Time::parse(text); }), ContainsSubstring(cause));
}

TEST_CASE("times compare within a unit only") {
  CHECK(Time("59m") < Time("1h"));
  CHECK_THROWS_AS(Time("1ep") < Time("5ba"), InputError);
  CHECK_THROWS_AS(Time("1ep") == Time("1ba"), InputError);
  CHECK_THROWS_AS(Time(-1), InputError);
}

TEST_CASE("any time survives printing and parsing") {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): a repeatable test
  for (int trial = 0; trial < 2000; ++trial) {
    const auto count = static_cast<std::int64_t>(random() >> (1 + (random() % 63)));
    const Time time(count, static_cast<TimeUnit>(trial % 7));
    CAPTURE(time.to_string());
    REQUIRE(Time::parse(time.to_string()) == time);
  }
}

TEST_CASE("fractions are exact and round up") {
  CHECK(Time("0.07dur").of("100ba") == Time("7ba"));
  for (int percent = 0; percent <= 100; ++percent) {
    for (const std::int64_t whole : {1, 7, 100, 300, 1'000'000'007}) {
      const Time part =
          Time::parse(std::to_string(percent) + "e-2dur").of({whole, TimeUnit::Token});
      REQUIRE(part.count() == ((percent * whole) + 99) / 100);
    }
  }
}

TEST_CASE("a timestamp keeps totals and counts within the epoch") {
  const Timestamp at =
      Timestamp().after_batch(4, 40, 1s).after_epoch().after_batch(3, 5'000'000'000, 2s);
  CHECK(at == Timestamp{.epoch = 1,
                        .batch = 2,
                        .sample = 7,
                        .token = 5'000'000'040,
                        .epoch_in_iteration = 1,
                        .batch_in_epoch = 1,
                        .sample_in_epoch = 3,
                        .token_in_epoch = 5'000'000'000,
                        .wall_time = 3s});
  CHECK(at.after_iteration().get(TimeUnit::Iteration) == Time("1iter"));
  CHECK(at.after_iteration().epoch_in_iteration == 0);
  CHECK_THROWS_AS(at.get(TimeUnit::Duration), InputError);
}

TEST_CASE("a fraction of a run in epochs needs the epoch's length") {
  Progress progress{.max_duration = "3ep"};
  CHECK_THAT(input_error_of([&] { progress.resolve("0.5dur"); }), ContainsSubstring("unknown"));
  progress.batches_per_epoch = 5;
  CHECK(progress.resolve("0.5dur") == Time("8ba"));
}

}  // namespace tactus::test
