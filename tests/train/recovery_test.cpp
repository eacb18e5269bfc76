#include <set>

#include "support/toys.h"

namespace tactus::test {
namespace {

// Multiplies the inputs and targets of some batches, counting from 1.
TrainerSetup poisoned(TrainerSetup setup, const std::set<std::int64_t>& batches,
                      double factor = kNaN) {
  setup.algorithms.push_back(std::make_shared<Meddler>(Event::AFTER_DATALOADER, [=](State& state) {
    if (!batches.contains(state.timestamp().batch + 1)) return;
    for (const char* name : {"x", "y"}) state.batch().at(name).mul_(factor);
  }));
  return setup;
}

std::vector<std::int64_t> batches_without_loss(const fs::path& run) {
  std::vector<std::int64_t> batches;
  for (const nlohmann::json& line : metrics_of(run, "train")) {
    if (line["loss"].is_null()) batches.push_back(line["batch"]);
  }
  return batches;
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "a step that is not finite moves the clock and nothing else") {
  TrainerSetup setup = saving_setup("run");
  SECTION("the loss") { setup = poisoned(setup, {3}); }
  SECTION("only the gradient") {
    setup.algorithms = {std::make_shared<Meddler>(Event::AFTER_BACKWARD, [](State& state) {
      if (state.timestamp().batch == 2) {
        state.model().unique_parameters().at("bias").grad().fill_(INFINITY);
      }
    })};
  }
  std::map<std::int64_t, TensorMap> after;
  fit(with(setup, at_event(Event::BATCH_END, -1, [&](const State& state, Control&) {
             TensorMap all = state.model().weights();
             all.merge(state.optimizer().state());
             after[state.timestamp().batch] = detail::detached_copy(all);
           })));
  CHECK(identical(after.at(3), after.at(2)));
  CHECK_FALSE(identical(after.at(4), after.at(3)));
  CHECK(Trainer(saving_setup("run")).state().skipped_steps() == 1);
}

TEST_CASE_METHOD(OnEachDevice,
                 "several bad steps in a row stop the run, and the count survives a resume") {
  const auto setup = [] {
    TrainerSetup made = poisoned(saving_setup("run"), {1, 3, 4, 5, 6});
    made.recovery.max_skips_in_a_row = 3;
    return made;
  };
  for (int attempt = 0; attempt < 2; ++attempt) {
    CHECK_THROWS_WITH(
        fit(setup()),
        ContainsSubstring("batch 5: the loss is not finite, which makes 3 bad steps in a row"));
  }
  CHECK(batches_without_loss("run") == std::vector<std::int64_t>{1, 3, 4});
}

TEST_CASE_METHOD(OnEachDevice, "weights that are not finite never reach a checkpoint") {
  TrainerSetup setup = saving_setup("run");
  setup.algorithms = {std::make_shared<Meddler>(Event::BATCH_END, [](State& state) {
    if (state.timestamp().batch == 8) {
      state.model().unique_parameters().at("bias").detach().fill_(kNaN);
    }
  })};
  CHECK_THROWS_WITH(fit(setup), ContainsSubstring("bias is not finite"));
  CHECK(names_in("run/checkpoints") == Strings{"checkpoint-4", "latest"});
}

TEST_CASE_METHOD(OnEachDevice, "a NaN or a spike rolls back and skips the offending data") {
  const double factor = GENERATE(kNaN, 1000.0);
  const auto setup = [&](const fs::path& dir) {
    TrainerSetup made = poisoned(saving_setup(dir), {15}, factor);
    made.train.max_duration = "20ba";
    made.recovery = {.rollback = true, .spike_factor = 50, .skip_batches = 2};
    return made;
  };
  TensorMap expected;
  CHECK_THAT(
      log_of([&] { expected = fit(setup("run")); }),
      ContainsSubstring("Back at run/checkpoints/checkpoint-12; batches 14 to 15 will be skipped"));
  CHECK(batches_without_loss("run") == std::vector<std::int64_t>{14, 15});
  CHECK(metrics_of("run", "train").size() == 20);

  // Also with a save among the batches to skip, and a kill before or after the next checkpoint.
  const auto extra_save = at_event(Event::BATCH_START, 13,
                                   [](const State&, Control& control) { control.request_save(); });
  CHECK_THROWS(
      fit(with(with(setup("broken"), extra_save), crash_at(Event::BATCH_END, GENERATE(15, 17)))));
  CHECK(identical(fit(setup("broken")), expected));
  CHECK(metrics_of("broken") == metrics_of("run"));
}

TEST_CASE_METHOD(OnEachDevice,
                 "rollbacks are bounded, and without a checkpoint the step is skipped") {
  TrainerSetup setup = poisoned(saving_setup("run"), {2, 5, 7, 10});
  setup.recovery = {.rollback = true, .skip_batches = 1, .max_rollbacks = 2};
  CHECK_THROWS_WITH(
      fit(setup),
      ContainsSubstring(
          "batch 10: the loss is not finite, and recovery.max_rollbacks (2) is used up"));
  CHECK(batches_without_loss("run") == std::vector<std::int64_t>{2, 5, 7});
}

}  // namespace tactus::test
