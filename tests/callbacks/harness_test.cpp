#include <format>

#include "support/program.h"
#include "support/toys.h"
#include "tactus/callbacks/early_stopper.h"
#include "tactus/train/callback_harness.h"
#include "tactus/train/saved_state.h"

namespace tactus::test {
namespace {

std::shared_ptr<Callback> clock_recorder(Strings& seen) {
  return std::make_shared<Watcher>([&](Event event, const State& state, Control&) {
    const Timestamp& now = state.timestamp();
    seen.push_back(std::format("{} {} {} {} {} {}", to_string(event), now.epoch, now.batch,
                               now.sample, state.evaluator(),
                               state.progress().ending_since.has_value()));
  });
}

struct Keeper : Callback {
  void save_state(SavedState& saved) const override {
    saved.values["best"] = best;
    saved.tensors["sum"] = sum;
  }
  void load_state(const SavedState& saved) override {
    best = saved.values.at("best");
    sum = saved.tensors.at("sum");
  }
  void save_rank_state(SavedState& saved) const override { saved.values["own"] = own; }
  void load_rank_state(const SavedState& saved) override { own = saved.values.at("own"); }
  void close() override { ++closes; }

  double best = 0;
  at::Tensor sum = at::zeros({1});
  int own = 0;
  int closes = 0;
};

}  // namespace

TEST_CASE("the harness gives a callback the events and the clock that a Trainer does") {
  Strings real;
  TrainerSetup setup = with(toy_setup(), clock_recorder(real));
  setup.train_data = std::make_shared<Points>(12);
  setup.evaluators[0].data = std::make_shared<Points>(4);
  setup.train.max_duration = "7ba";
  fit(setup);

  Strings pretended;
  CallbackHarness harness(clock_recorder(pretended),
                          {.max_duration = "7ba", .batches_per_epoch = 3, .samples_per_batch = 4});
  const CallbackHarness::Scores scores = {{"loss", 1}};
  for (int batch = 1; batch <= 7; ++batch) {
    harness.step(1, batch % 3 == 0 || batch == 7 ? scores : CallbackHarness::Scores());
  }
  CHECK_THROWS_WITH(harness.step(), ContainsSubstring("the run is over"));
  harness.finish();
  CHECK(pretended == real);
}

TEST_CASE("the harness shows what a callback logs and asks for") {
  CallbackHarness harness(at_event(Event::BATCH_END, -1, [](const State& state, Control& control) {
    control.log("twice", 2 * state.loss());
    control.log_text("time", std::format("{}", state.timestamp().seconds()));
    if (state.timestamp().batch < 50) return;
    control.request_save();
    control.request_pause();
  }));
  harness.step(3);
  CHECK_FALSE(harness.take_save_request());
  harness.set_clock({.batch = 49, .wall_time = std::chrono::minutes(1)});
  harness.step(4);
  CHECK(harness.logged("twice") == std::vector<double>{6, 8});
  CHECK(harness.attached<std::string>("time") == Strings{"1", "61"});
  CHECK(harness.take_save_request());
  CHECK(harness.take_pause_request());
  CHECK_FALSE(harness.take_save_request());
  CHECK_THROWS_WITH(harness.evaluate({{"f1", 1}}), ContainsSubstring("metrics has no \"f1\""));
  CHECK_THROWS_WITH(harness.evaluate({}, "dev"), ContainsSubstring("evaluators has no \"dev\""));
}

TEST_CASE("the harness resumes a callback from a copy of its state") {
  const auto first = std::make_shared<Keeper>();
  CallbackHarness harness(first);
  harness.step();
  harness.state().user_state()["note"] = 5;
  first->best = -std::numeric_limits<double>::infinity();
  first->own = 7;
  first->sum += 2;
  const auto second = std::make_shared<Keeper>();
  harness.resume(second);
  first->sum += 1;
  CHECK(first->closes == 1);
  CHECK(second->best == first->best);
  CHECK(second->own == 7);
  CHECK(second->sum.item<float>() == 2);
  CHECK(harness.state().timestamp().batch == 1);
  CHECK(harness.state().user_state()["note"] == 5);
}

TEST_CASE_METHOD(Workspace, "the manual's test of a callback passes") {
  const Outcome outcome = Program({}, "docs_callbacks").finish();
  INFO(outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE("an early stopper follows its own evaluator, over a resume") {
  log::set_level(log::Level::Error);
  const EarlyStopperOptions options{.metric = "f1", .evaluator = "dev", .patience = "2ba"};
  CallbackHarness harness(std::make_shared<EarlyStopper>(options),
                          {.evaluators = {"test", "dev"}, .metrics = {"f1"}});
  for (const double f1 : {0.5, 0.9, 0.8, 0.8}) {
    REQUIRE_FALSE(harness.stop_requested());
    harness.resume(std::make_shared<EarlyStopper>(options));
    harness.step(1, {{"f1", harness.state().timestamp().seconds()}});
    harness.evaluate({{"f1", f1}}, "dev");
  }
  CHECK(harness.stop_requested());
  CHECK(harness.saved_state().values["best"] == 0.9);
}

}  // namespace tactus::test
