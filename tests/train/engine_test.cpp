#include <set>

#include "core/strings.h"
#include "support/toys.h"
#include "tactus/train/logger.h"

namespace tactus::test {
namespace {

// Each notes its name at one event.
struct NotingAlgorithm : Meddler {
  NotingAlgorithm(Event when, Strings& order, const char* name)
      : Meddler(when, [&order, name](State&) { order.emplace_back(name); }) {}
};

struct NotingLogger : Logger {
  NotingLogger(Event noted, Strings& notes) : when(noted), order(notes) {}
  void on_event(Event event, const State& /*state*/, Control& /*control*/) override {
    if (event == when) order.emplace_back("logger");
  }
  void record(const Record& /*record*/, const State& /*state*/) override {}
  Event when;
  Strings& order;
};

struct Closable : Callback {
  void batch_end(const State& /*state*/, Control& /*control*/) override {
    if (fails_in_hook) throw std::logic_error("no room");
  }
  void close() override {
    ++closed;
    if (fails_in_close) {
      throw 42;
    }  // NOLINT(bugprone-std-exception-baseclass): anything may be thrown
  }
  bool fails_in_hook = false;
  bool fails_in_close = false;
  int closed = 0;
};

}  // namespace

TEST_CASE("all 40 events come in their order") {
  Strings events;
  TrainerSetup setup = with(toy_setup(), recorder(events));
  setup.train_data = std::make_shared<Points>(3);
  setup.evaluators = {{"a", std::make_shared<Points>(1), "2ba"},
                      {"b", std::make_shared<Points>(1), "1ep"}};
  setup.train = {
      .max_duration = "1iter", .batch_size = 2, .microbatch_size = 1, .iteration_length = "1ep"};
  Trainer trainer(setup);
  trainer.fit();
  trainer.eval();
  trainer.predict(std::make_shared<Points>(1));

  const std::string start = "BEFORE_DATALOADER AFTER_DATALOADER BATCH_START BEFORE_TRAIN_BATCH ";
  const std::string microbatch =
      "BEFORE_FORWARD AFTER_FORWARD BEFORE_LOSS AFTER_LOSS BEFORE_BACKWARD AFTER_BACKWARD ";
  const std::string evaluator =
      "EVAL_START EVAL_BATCH_START EVAL_BEFORE_FORWARD EVAL_AFTER_FORWARD EVAL_BATCH_END EVAL_END ";
  const std::string evaluation = "EVAL_BEFORE_ALL " + evaluator + "EVAL_AFTER_ALL ";
  CHECK(detail::join(events, " ") ==
        "INIT BEFORE_LOAD AFTER_LOAD FIT_START ITERATION_START EPOCH_START " + start + microbatch +
            microbatch + "AFTER_TRAIN_BATCH BATCH_END BATCH_CHECKPOINT " + start + microbatch +
            "AFTER_TRAIN_BATCH BATCH_END " + evaluation + "BATCH_CHECKPOINT EPOCH_END " +
            evaluation + "EPOCH_CHECKPOINT ITERATION_END ITERATION_CHECKPOINT FIT_END " +
            "EVAL_STANDALONE_START EVAL_BEFORE_ALL " + evaluator + evaluator +
            "EVAL_AFTER_ALL EVAL_STANDALONE_END " +
            "PREDICT_START PREDICT_BATCH_START PREDICT_BEFORE_FORWARD PREDICT_AFTER_FORWARD "
            "PREDICT_BATCH_END PREDICT_END");
  CHECK(std::set(events.begin(), events.end()).size() == 40);
}

TEST_CASE("LibTorch's errors lose their stack traces") {
  const auto message_from = [](const std::function<void()>& call) {
    try {
      call();
    } catch (...) {
      return detail::message_of();
    }
    return std::string();
  };
  CHECK(message_from([] { at::empty({std::int64_t{1} << 58}); }).starts_with("out of memory"));
  CHECK_THAT(message_from([] { at::ones({2}).dot(at::ones({3})); }),
             ContainsSubstring("inconsistent tensor size") && !ContainsSubstring("frame #"));
}

TEST_CASE("algorithms, callbacks and loggers take their turns") {
  const auto [event, expected] = GENERATE(table<Event, Strings>({
      {Event::INIT, {"logger", "callback", "first", "second"}},
      {Event::BEFORE_LOSS, {"first", "second", "callback", "logger"}},
      {Event::AFTER_LOSS, {"second", "first", "callback", "logger"}},
      {Event::BATCH_END, {"first", "second", "callback", "logger"}},
  }));
  Strings order;
  TrainerSetup setup = toy_setup();
  setup.train.max_duration = "1ba";
  setup.algorithms = {std::make_shared<NotingAlgorithm>(event, order, "first"),
                      std::make_shared<NotingAlgorithm>(event, order, "second")};
  setup.callbacks = {
      std::make_shared<NotingLogger>(event, order),
      at_event(event, -1, [&](const State&, Control&) { order.emplace_back("callback"); })};
  fit(setup);
  CHECK(order == expected);
}

TEST_CASE_METHOD(OnEachDevice,
                 "every callback is closed when one throws, and the error names it and the event") {
  const std::vector all = {std::make_shared<Closable>(), std::make_shared<Closable>(),
                           std::make_shared<Closable>()};
  TrainerSetup setup = toy_setup();
  setup.callbacks = {all.begin(), all.end()};
  all[0]->fails_in_close = true;

  SECTION("in a hook") {
    all[1]->fails_in_hook = true;
    Trainer trainer(setup);
    const std::string logged = log_of([&] {
      CHECK_THROWS_WITH(trainer.fit(), "callback \"Closable-2\" failed at BATCH_END: no room");
    });
    CHECK_THAT(logged, ContainsSubstring("\"Closable\" failed at close"));
    CHECK(all[2]->closed == 1);
    CHECK_THROWS_WITH(trainer.fit(), ContainsSubstring("closed"));
  }
  SECTION("at INIT") {
    all[0]->fails_in_close = false;
    CHECK_THROWS_WITH(Trainer(with(setup, crash_at(Event::INIT, 0))),
                      "callback \"Watcher\" failed at INIT: crash");
  }
  SECTION("in close") {
    CHECK_THROWS_WITH(fit(setup), ContainsSubstring("callback \"Closable\" failed at close"));
  }
  for (const auto& callback : all) CHECK(callback->closed == 1);
}

}  // namespace tactus::test
