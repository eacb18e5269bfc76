// The golden traces come from make_event_golden.py.
#include <sstream>

#include "core/strings.h"
#include "support/toys.h"

namespace tactus::test {
namespace {

Strings::iterator find_event(Strings& trace, Strings::iterator from, const std::string& name) {
  return std::find_if(from, trace.end(),
                      [&](const auto& line) { return line.starts_with(name + " "); });
}

std::string renamed(const std::string& line, const std::string& name) {
  return name + line.substr(line.find(' '));
}

// Applies the differences that docs/reference/events.md lists, and no others.
Strings as_tactus_orders_it(Strings trace) {
  // No BEFORE_DATALOADER only to find that the epoch is over.
  for (auto at = trace.begin(); (at = find_event(trace, at, "EPOCH_END")) != trace.end();) {
    REQUIRE(at[-1].starts_with("BEFORE_DATALOADER"));
    at = trace.erase(at - 1) + 1;
  }
  // The last evaluation comes before the last checkpoint and FIT_END.
  const auto fit_end = find_event(trace, trace.begin(), "FIT_END");
  auto standalone = find_event(trace, fit_end, "EVAL_STANDALONE_START");
  std::rotate(fit_end - 1, fit_end + 1, standalone);
  // Trainer::eval() has EVAL_BEFORE_ALL and EVAL_AFTER_ALL too.
  standalone = trace.insert(standalone + 1, renamed(*standalone, "EVAL_BEFORE_ALL"));
  const auto end = find_event(trace, standalone, "EVAL_STANDALONE_END");
  trace.insert(end, renamed(*end, "EVAL_AFTER_ALL"));
  return trace;
}

}  // namespace

TEST_CASE("the events, and the clock at each, are Composer's") {
  const std::string length = GENERATE("2ep", "5ba");
  Strings trace;
  TrainerSetup setup = toy_setup();
  setup.train = {.max_duration = Time::parse(length), .batch_size = 4, .microbatch_size = 2};
  setup.train_data = std::make_shared<Points>(10);
  setup.evaluators = {{"first", std::make_shared<Points>(4), "1ep"},
                      {"second", std::make_shared<Points>(2), "2ba"}};
  setup.callbacks = {std::make_shared<Watcher>([&](Event event, const State& state, Control&) {
    const Timestamp& now = state.timestamp();
    trace.push_back(std::format("{} {} {} {}", to_string(event), now.epoch, now.batch, now.sample));
  })};
  Trainer trainer(setup);
  trainer.fit();
  trainer.eval();
  trainer.predict(std::make_shared<Points>(4));

  const std::string golden =
      contents_of(source_folder() / "tests/parity/golden/composer" / ("events-" + length + ".txt"));
  CHECK(trace == as_tactus_orders_it(detail::split(detail::trim(golden), '\n')));
}

}  // namespace tactus::test
