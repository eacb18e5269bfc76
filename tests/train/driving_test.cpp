#include <future>

#include "support/toys.h"

namespace tactus::test {
namespace {

std::int64_t batch_of(const Trainer& trainer) { return trainer.state().timestamp().batch; }

TensorMap weights_in(const Trainer& trainer) { return trainer.state().model().weights(); }

}  // namespace

TEST_CASE_METHOD(Workspace, "parts of a run give the events and the bits of the whole") {
  Strings whole;
  const TensorMap expected = fit(with(saving_setup("whole"), recorder(whole)));

  Strings parts;
  Trainer trainer(with(saving_setup("parts"), recorder(parts)));
  const std::vector<std::pair<Time, std::int64_t>> stops = {
      {"1ba", 1}, {"0ba", 1}, {"1ep", 4}, {"5sp", 6}, {"0.2dur", 8}};
  for (const auto& [duration, batch] : stops) {
    CHECK_FALSE(trainer.fit(duration).finished);
    CHECK(batch_of(trainer) == batch);
    trainer.state().model().eval();
    at::rand({3});
  }
  CHECK(trainer.fit("100ba").finished);
  CHECK(trainer.fit("1ba").finished);
  trainer.close();
  CHECK(identical(weights_in(trainer), expected));
  CHECK(parts == whole);
  CHECK(metrics_of("parts") == metrics_of("whole"));
}

TEST_CASE_METHOD(Workspace, "without a max_duration, parts have no limit and fit() is one epoch") {
  const auto unbounded = [] {
    TrainerSetup setup = saving_setup("run");
    setup.train = {.batch_size = 4};
    return setup;
  };
  SECTION("parts, also in a new Trainer") {
    CHECK_FALSE(Trainer(unbounded()).fit("2ep").finished);
    Trainer trainer(unbounded());
    trainer.fit("3ep");
    CHECK(batch_of(trainer) == 20);
  }
  SECTION("one call") {
    Trainer trainer(unbounded());
    CHECK(trainer.fit().finished);
    CHECK(batch_of(trainer) == 4);
    trainer.fit("6ba");
    CHECK(metrics_of("run", "eval").size() == 2);
    trainer.close();
    CHECK(fs::exists("run/checkpoints/checkpoint-8"));
  }
  SECTION("parts that a callback has stopped") {
    CHECK(Trainer(with(unbounded(), at_event(Event::BATCH_END, 6,
                                             [](const State&, Control& control) {
                                               control.request_stop("enough");
                                             })))
              .fit("9ba")
              .finished);
    Trainer trainer(unbounded());
    CHECK(trainer.fit("1ba").finished);
    CHECK(batch_of(trainer) == 6);
  }
}

TEST_CASE_METHOD(Workspace, "a duration that the clock never reaches is refused") {
  CHECK_THAT(input_error_of([] { Trainer(toy_setup()).fit("5tok"); }),
             ContainsSubstring("the duration is in tokens"));
  CHECK_THAT(input_error_of([] { Trainer(toy_setup()).fit("1iter"); }),
             ContainsSubstring("needs train.iteration_length"));
}

TEST_CASE_METHOD(Workspace, "another thread pauses a run, which goes on here or in a new Trainer") {
  const TensorMap expected = fit(saving_setup("whole"));
  std::optional<Trainer> trainer(saving_setup("run"));
  trainer->on(Event::BEFORE_FORWARD, [&](const State& state, Control&) {
    if (state.timestamp().batch == 4) std::async([&] { trainer->pause(); }).get();
  });
  CHECK_FALSE(trainer->fit().finished);
  CHECK(batch_of(*trainer) == 5);
  CHECK(fs::exists("run/checkpoints/checkpoint-5"));

  if (GENERATE(false, true)) {
    trainer.reset();
    trainer.emplace(saving_setup("run"));
  }
  trainer->pause();
  CHECK_FALSE(trainer->fit().finished);
  CHECK(batch_of(*trainer) == 5);
  CHECK(trainer->fit().finished);
  trainer->close();
  CHECK(identical(weights_in(*trainer), expected));
  CHECK(metrics_of("run") == metrics_of("whole"));
}

TEST_CASE_METHOD(Workspace, "a run that is left after a part loses nothing") {
  const TensorMap expected = fit(saving_setup("whole"));
  Trainer(saving_setup("run")).fit("3ba");
  {
    Trainer second(saving_setup("run"));
    CHECK(batch_of(second) == 3);
    second.fit("2ba");
    CHECK_FALSE(fs::exists("run/checkpoints/checkpoint-5"));
    second.save();
    CHECK(fs::exists("run/checkpoints/checkpoint-5"));
  }
  CHECK(identical(fit(saving_setup("run")), expected));
  CHECK(metrics_of("run") == metrics_of("whole"));
}

TEST_CASE_METHOD(Workspace, "a stop holds until it is taken back") {
  const TensorMap expected = fit(saving_setup("whole"));
  std::optional<Trainer> trainer(
      with(saving_setup("run"), at_event(Event::BATCH_END, 3, [](const State&, Control& control) {
             control.request_stop("enough");
           })));
  CHECK(trainer->fit().finished);
  if (GENERATE(false, true)) {
    trainer.reset();
    trainer.emplace(saving_setup("run"));
  }
  CHECK(trainer->fit("1ba").finished);
  CHECK(batch_of(*trainer) == 3);
  trainer->reopen();
  CHECK(trainer->fit().finished);
  CHECK(identical(weights_in(*trainer), expected));
  CHECK(metrics_of("run", "train") == metrics_of("whole", "train"));
}

}  // namespace tactus::test
