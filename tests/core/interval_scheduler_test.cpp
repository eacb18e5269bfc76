#include "tactus/core/interval_scheduler.h"

#include <algorithm>
#include <array>
#include <random>

#include "support/workspace.h"
#include "tactus/core/errors.h"

namespace tactus::test {
namespace {

using Firing = std::pair<std::int64_t, std::string_view>;

// A random run, and the brute-force model of an interval over it: it walks every counter one unit
// at a time and knows nothing of division or of Progress.
class RandomRun {
 public:
  explicit RandomRun(unsigned seed) : random_(seed), epochs_per_iteration_(pick(1, 3)) {
    for (std::int64_t epoch = 1; epoch <= 30; ++epoch) {
      for (std::int64_t left = pick(1, 5); left > 0; --left) {
        const bool ends_epoch = left == 1;
        const bool ends_iteration = ends_epoch && epoch % epochs_per_iteration_ == 0;
        steps_.push_back({ends_iteration ? 1 : 0, ends_epoch ? 1 : 0, 1, pick(1, 6), pick(1, 40), 0,
                          pick(0, 9)});
      }
      if (epoch == 1) first_epoch_ = std::ssize(steps_);
    }
    unit_ = pick(0, 6);
    run_unit_ = std::array{0, 1, 2, 3, 4, 6}.at(pick(0, 5));
    run_length_ = pick(1, kTypical.at(run_unit_) * 2);
    every_ = pick(0, kTypical.at(unit_));
    options_.checkpoint_events = pick(0, 1) == 1;
    options_.include_end_of_training = pick(0, 3) > 0;
    if (pick(0, 2) == 0) {
      options_.final_events = {
          {static_cast<Event>(pick(17, 23)), static_cast<Event>(pick(17, 23))}};
    }

    std::size_t last = 0;
    for (std::int64_t total = 0; total < run_length_ && last < steps_.size(); ++last) {
      total += steps_[last].at(run_unit_);
    }
    steps_.resize(last);
  }

  std::vector<Firing> actual() const {
    const std::int64_t scale = unit_ == kFraction ? Time::kWholeRun / 100 : 1;
    const IntervalScheduler scheduler({every_ * scale, static_cast<TimeUnit>(unit_)}, options_);
    Progress progress{
        {run_length_, static_cast<TimeUnit>(run_unit_)}, first_epoch_, epochs_per_iteration_};
    std::vector<Firing> firings;
    for (const Step& step : steps_) {
      progress.advance(step[3], step[4], std::chrono::nanoseconds(step[6]), step[1] == 1);
      CHECK(progress.reached_max_duration() == (&step == &steps_.back()));
      if (&step == &steps_.back()) progress.ending_since = Event::BATCH_END;
      for (const Event event : events_after(step)) {
        if (event == Event::EPOCH_END) progress.now = progress.now.after_epoch();
        if (event == Event::ITERATION_END) progress.now = progress.now.after_iteration();
        if (scheduler.fires(progress, event)) {
          firings.emplace_back(progress.now.batch, to_string(event));
        }
      }
    }
    return firings;
  }

  std::vector<Firing> expected() const {
    const auto [unit, every] = resolved();
    if (every == 0) return {};
    std::vector<Firing> firings;
    std::int64_t since = 0;
    std::int64_t batch = 0;
    for (const Step& step : steps_) {
      ++batch;
      bool due = false;
      for (std::int64_t tick = 0; tick < step.at(unit); ++tick) {
        if (++since < every) continue;
        since = 0;
        due = true;
      }
      if (due) firings.emplace_back(batch, to_string(event_of(unit)));
    }
    if (!options_.include_end_of_training || (!firings.empty() && firings.back().first == batch)) {
      return firings;
    }
    const std::set<Event> final_events = options_.final_events.value_or(std::set{event_of(2)});
    for (const Event event : events_after(steps_.back())) {
      if (!final_events.contains(event)) continue;
      firings.emplace_back(batch, to_string(event));
      break;
    }
    return firings;
  }

 private:
  // What a batch adds in each unit, in the order of TimeUnit.
  using Step = std::array<std::int64_t, 7>;
  static constexpr std::int64_t kFraction = 5;
  static constexpr Step kTypical = {3, 4, 10, 30, 200, 110, 30};

  std::int64_t pick(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }

  std::pair<std::int64_t, std::int64_t> resolved() const {
    if (unit_ != kFraction) return {unit_, every_};
    const std::int64_t length = run_length_ * (run_unit_ <= 1 ? first_epoch_ : 1) *
                                (run_unit_ == 0 ? epochs_per_iteration_ : 1);
    std::int64_t span = 0;
    while (span * 100 < every_ * length) ++span;
    return {std::max<std::int64_t>(run_unit_, 2), span};
  }

  Event event_of(std::int64_t unit) const {
    const bool late = options_.checkpoint_events;
    if (unit == 0) return late ? Event::ITERATION_CHECKPOINT : Event::ITERATION_END;
    if (unit == 1) return late ? Event::EPOCH_CHECKPOINT : Event::EPOCH_END;
    return late ? Event::BATCH_CHECKPOINT : Event::BATCH_END;
  }

  std::vector<Event> events_after(const Step& step) const {
    std::vector events = {Event::AFTER_TRAIN_BATCH, Event::BATCH_END, Event::EVAL_END,
                          Event::BATCH_CHECKPOINT};
    if (step[1] == 1) events.insert(events.end(), {Event::EPOCH_END, Event::EPOCH_CHECKPOINT});
    if (step[0] == 1) {
      events.insert(events.end(), {Event::ITERATION_END, Event::ITERATION_CHECKPOINT});
    }
    events.push_back(&step == &steps_.back() ? Event::FIT_END : Event::BATCH_START);
    return events;
  }

  std::mt19937 random_;
  std::int64_t epochs_per_iteration_;
  std::int64_t first_epoch_ = 0, unit_, every_, run_unit_, run_length_;
  IntervalOptions options_;
  std::vector<Step> steps_;
};

}  // namespace

TEST_CASE("intervals fire as a brute-force model says, for every unit and option") {
  std::size_t firings = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    const RandomRun run(seed);
    REQUIRE(run.actual() == run.expected());
    firings += run.expected().size();
  }
  CHECK(firings > 6000);
}

TEST_CASE("a run that is stopped late fires at the next final event") {
  Progress progress{.max_duration = "100ba"};
  progress.advance(1, 1, {}, false);
  progress.ending_since = Event::BATCH_CHECKPOINT;
  const IntervalScheduler scheduler("10ba");
  CHECK_FALSE(scheduler.fires(progress, Event::BATCH_END));
  CHECK(scheduler.fires(progress, Event::FIT_END));
}

TEST_CASE("a final event must be one that follows the last batch") {
  CHECK_THROWS_AS(IntervalScheduler("1ba", {.final_events = std::set{Event::BATCH_START}}),
                  InputError);
}

}  // namespace tactus::test
