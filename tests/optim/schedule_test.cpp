#include <cmath>
#include <numbers>

#include "support/workspace.h"
#include "tactus/optim/decay_schedules.h"
#include "tactus/optim/endless_schedules.h"

namespace tactus::test {
namespace {

// Every batch has 4 samples, 50 tokens and 3 seconds, and an epoch has 20.
Time batches_in(TimeUnit unit, std::int64_t count) {
  switch (unit) {
    case TimeUnit::Epoch:
      return count / 20;
    case TimeUnit::Sample:
      return {4 * count, unit};
    case TimeUnit::Token:
      return {50 * count, unit};
    case TimeUnit::WallTime:
      return std::chrono::seconds(3 * count);
    case TimeUnit::Duration:
      return {Time::kWholeRun / 200 * count, unit};
    default:
      return {count, unit};
  }
}

double falling_cosine(double share) { return (1 + std::cos(std::numbers::pi * share)) / 2; }

}  // namespace

TEST_CASE("every schedule follows its closed form, in any mix of units") {
  using enum TimeUnit;
  const Time length = batches_in(GENERATE(Batch, Epoch, Sample, Token, WallTime), 200);
  const Time warmup = batches_in(GENERATE(Batch, Epoch, Token, WallTime, Duration), 20);
  const TimeUnit unit = GENERATE(Batch, Epoch, Sample, WallTime, Duration);
  const auto span = [&](std::int64_t batches) { return batches_in(unit, batches); };
  CAPTURE(length.to_string(), warmup.to_string(), span(20).to_string());

  const auto check = [&](const char* name, const Schedule& schedule, const auto& after_warmup) {
    Progress progress{.max_duration = length, .batches_per_epoch = 20};
    double worst = 0;
    for (int step = 0; step < 200; ++step) {
      const double expected = step < 20 ? step / 20.0 : after_warmup(static_cast<double>(step));
      const double error = std::abs(schedule.factor(progress) - expected);
      worst = std::isnan(error) ? 1 : std::max(worst, error);
      progress.advance(4, 50, std::chrono::seconds(3), step % 20 == 19);
      progress.now = progress.after;
    }
    CAPTURE(name);
    // The square root of a rounding error is 1e-8.
    CHECK(worst < 1e-7);
  };
  const auto decayed = [](double step) { return std::min(1.0, (step - 20) / 160); };
  const auto ended = [](double step) { return std::clamp((step - 140) / 40, 0.0, 1.0); };

  check("constant", ConstantSchedule({warmup}), [](double) { return 1.0; });
  check("linear", LinearSchedule({warmup, span(180), 0.2}),
        [&](double t) { return 1 - (0.8 * decayed(t)); });
  check("cosine", CosineSchedule({warmup, span(180), 0.2}),
        [&](double t) { return 0.2 + (0.8 * falling_cosine(decayed(t))); });
  check("polynomial", PolynomialSchedule({warmup, span(180), 0.2, 3}),
        [&](double t) { return 0.2 + (0.8 * std::pow(1 - decayed(t), 3)); });
  check("linear end", WarmupStableDecay({warmup, span(180), 0.2, span(40)}),
        [&](double t) { return 1 - (0.8 * ended(t)); });
  check("cosine end", WarmupStableDecay({warmup, span(180), 0, span(40), DecayShape::Cosine}),
        [&](double t) { return falling_cosine(ended(t)); });
  check("sqrt end", WarmupStableDecay({warmup, span(180), 0, span(40), DecayShape::SquareRoot}),
        [&](double t) { return 1 - std::sqrt(ended(t)); });
  check("step", StepSchedule({warmup, span(60), 0.5}),
        [](double t) { return std::pow(0.5, std::floor(t / 60)); });
  check("multi_step", MultiStepSchedule({warmup, {span(140), span(60)}, 0.5}),
        [](double t) { return (t >= 60 ? 0.5 : 1) * (t >= 140 ? 0.5 : 1); });
  check("exponential", ExponentialSchedule({warmup, span(40), 0.5}),
        [](double t) { return std::pow(0.5, (t - 20) / 40); });
  check("inverse_sqrt", InverseSqrtSchedule({warmup}), [](double t) { return std::sqrt(20 / t); });
  check("timescale", InverseSqrtSchedule({warmup, span(60)}),
        [](double t) { return std::sqrt(60 / (t + 40)); });
  check("restarts", CosineRestarts({warmup, span(60), 1, 0.2}),
        [](double t) { return 0.2 + (0.8 * falling_cosine(std::fmod(t - 20, 60) / 60)); });
  check("growing restarts", CosineRestarts({warmup, span(20), 2}), [](double t) {
    const double cycle = 20 * std::exp2(std::floor(std::log2(t / 20)));
    return falling_cosine((t - cycle) / cycle);
  });
}

TEST_CASE("without a warm-up the first step has the full rate") {
  const Progress start{.max_duration = "30m", .batches_per_epoch = 5};
  CHECK(LinearSchedule().factor(start) == 1);
  CHECK(CosineRestarts().factor(start) == 1);
  CHECK(ExponentialSchedule().factor(start) == 1);
  CHECK(WarmupStableDecay({.decay = "10ba"}).factor(start) == 1);
  CHECK(InverseSqrtSchedule({.timescale = "10ba"}).factor(start) == 1);
}

TEST_CASE("a schedule refuses spans of zero") {
  CHECK_THAT(input_error_of([] { StepSchedule({.step_size = "0ba"}); }),
             ContainsSubstring("step_size: expected a time above 0"));
  CHECK_THAT(input_error_of([] { InverseSqrtSchedule(); }),
             ContainsSubstring("set it, or a warmup"));
}

}  // namespace tactus::test
