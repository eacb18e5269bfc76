#include "support/jobs.h"
#include "support/random_walk.h"
#include "support/toys.h"
#include "tactus/optim/endless_schedules.h"

namespace tactus::test {
namespace {

class ScriptedSource : public BatchSource {
 public:
  using Script =
      std::function<std::optional<SourcedBatch>(const BatchRequest&, const State&, Control&)>;

  explicit ScriptedSource(Script script, std::optional<std::int64_t> epoch = {})
      : script_(std::move(script)), epoch_(epoch) {
    set_name("script");
  }
  std::optional<SourcedBatch> next(const BatchRequest& request, const State& state,
                                   Control& control) override {
    return script_(request, state, control);
  }
  std::optional<std::int64_t> batches_per_epoch() const override { return epoch_; }
  void save_state(SavedState& saved) const override { saved.values["script"] = true; }

 private:
  Script script_;
  std::optional<std::int64_t> epoch_;
};

struct CutsToTwo : BatchShaper {
  void shape(const Progress& /*progress*/, BatchShape& shape) const override {
    shape.max_length = 2;
  }
};

Batch pair_of_ones() { return {.per_sample = {{"x", at::ones({2})}, {"y", 2 * at::ones({2})}}}; }

TrainerSetup quiet_walk(const fs::path& dir) {
  log::set_level(log::Level::Error);
  return walk_setup(dir);
}

struct WalkTargets : Dataset {
  std::int64_t size() const override { return 2; }
  Batch load(std::span<const std::int64_t> /*indices*/) const override { return pair_of_ones(); }
};

Outcome run_walker(Strings arguments) { return Program(std::move(arguments), "walker").finish(); }

}  // namespace

TEST_CASE_METHOD(Workspace, "a stream trains until it ends, with a last evaluation and save") {
  // On a save and an evaluation, and between two.
  const auto [samples, batches] = GENERATE(std::pair(32, 8), std::pair(41, 11));
  const auto setup = [&] {
    TrainerSetup made = quiet_walk("run");
    made.batch_source = std::make_shared<RandomWalk>(samples);
    made.evaluators = {{.data = std::make_shared<WalkTargets>(), .interval = "4ba"}};
    return made;
  };
  Strings events;
  CHECK(fit(with(setup(), recorder(events))).at("slope").item<float>() > 0.5);
  CHECK(std::ranges::count(events, "EPOCH_END") == 0);
  CHECK(events.back() == "FIT_END");
  CHECK(metrics_of("run", "train").size() == static_cast<std::size_t>(batches));
  CHECK(metrics_of("run", "eval").size() == static_cast<std::size_t>((batches + 3) / 4));
  CHECK(metrics_of("run", "eval").back()["batch"] == batches);

  Trainer again(setup());
  CHECK(again.state().timestamp().sample == samples);
  log::set_level(log::Level::Warning);
  CHECK_THAT(log_of([&] { again.fit(); }),
             ContainsSubstring("\"walk\" stopped it; call Trainer::reopen()"));
}

TEST_CASE_METHOD(Workspace, "a stream needs no length, and is then evaluated at its end") {
  TrainerSetup setup = quiet_walk("run");
  setup.train = {.batch_size = 4};
  setup.evaluators = {{.data = std::make_shared<WalkTargets>()}};
  SECTION("with a constant rate") {
    CHECK(identical(fit(setup), fit(quiet_walk("bounded"))));
    REQUIRE(metrics_of("run", "eval").size() == 1);
    CHECK(metrics_of("run", "eval")[0]["batch"] == 11);
  }
  SECTION("but no share of that can be taken") {
    setup.schedule = std::make_shared<LinearSchedule>(LinearScheduleOptions{});
    CHECK_THAT(input_error_of([&] { fit(setup); }),
               ContainsSubstring("the schedule: 1dur is a share of the run, whose length is not"));
  }
}

TEST_CASE_METHOD(Workspace, "a stream resumes bit for bit") {
  const TensorMap expected = fit(quiet_walk("whole"));
  CHECK_THROWS(
      fit(with(quiet_walk("broken"), crash_at(Event::BEFORE_DATALOADER, GENERATE(2, 6, 11)))));
  CHECK(identical(fit(quiet_walk("broken")), expected));
  CHECK(metrics_of("broken") == metrics_of("whole"));

  TrainerSetup other = quiet_walk("broken");
  other.batch_source->set_name("another walk");
  CHECK_THAT(input_error_of([&] { fit(other); }), ContainsSubstring("changed: the training data"));
}

TEST_CASE_METHOD(Workspace, "a rollback takes a stream back, and it gives the same batches again") {
  TrainerSetup setup = quiet_walk("run");
  setup.recovery = {.rollback = true, .skip_batches = 1};
  std::map<std::int64_t, std::vector<at::Tensor>> given;
  setup.algorithms = {std::make_shared<Meddler>(Event::AFTER_DATALOADER, [&](State& state) {
    const std::int64_t batch = state.timestamp().batch + 1;
    given[batch].push_back(state.batch().at("x").clone());
    if (batch == 7) state.batch().at("x").fill_(kNaN);
  })};
  fit(setup);
  CHECK(given.size() == 11);
  for (const auto& [batch, inputs] : given) {
    CHECK(inputs.size() == (batch >= 5 && batch <= 7 ? 2U : 1U));
    CHECK(inputs.front().equal(inputs.back()));
  }
}

TEST_CASE_METHOD(Workspace, "what needs epochs is refused for a source that has none") {
  TrainerSetup setup = quiet_walk("run");
  std::string place;
  SECTION("the run's length") {
    setup.train.max_duration = "1ep";
    place = "train.max_duration";
  }
  SECTION("iterations") {
    setup.train.iteration_length = "1ep";
    place = "train.iteration_length";
  }
  SECTION("evaluations") {
    setup.evaluators = {{.data = std::make_shared<WalkTargets>(), .interval = "1ep"}};
    place = "evaluator \"eval\"";
  }
  SECTION("a callback") {
    setup.callbacks = {
        std::make_shared<CheckpointSaver>(CheckpointSaverOptions{.interval = "1ep"})};
    place = "failed at BATCH_CHECKPOINT";
  }
  SECTION("a schedule") {
    setup.schedule = std::make_shared<StepSchedule>(StepScheduleOptions{});
    place = "the schedule";
  }
  CHECK_THAT(input_error_of([&] { fit(setup); }),
             ContainsSubstring(place + ": 1ep needs epochs, and the batch source has none"));
}

TEST_CASE_METHOD(Workspace, "a source may have epochs, ask the current model, and log") {
  TrainerSetup setup = quiet_walk("run");
  setup.train.max_duration = "2ep";
  setup.batch_source = std::make_shared<ScriptedSource>(
      [](const BatchRequest&, const State& state, Control& control) {
        control.infer(
            [&](Model& model) { control.log("answer", model.forward(pair_of_ones()).at("y")[0]); });
        return SourcedBatch{pair_of_ones(), state.timestamp().batch_in_epoch == 2};
      },
      3);
  std::vector<double> slopes;
  fit(with(setup, at_event(Event::BEFORE_DATALOADER, -1, [&](const State& state, Control&) {
             slopes.push_back(state.model().weights().at("slope").item<double>());
           })));
  const std::vector<nlohmann::json> lines = metrics_of("run", "train");
  REQUIRE(lines.size() == 6);
  CHECK(slopes.back() > 0);
  CHECK_THAT(lines.back().at("answer").get<double>(), WithinRel(slopes.back(), 1e-6));
}

TEST_CASE_METHOD(Workspace, "a source's mistakes are reported with its name and the batch") {
  std::optional<SourcedBatch> result = SourcedBatch{pair_of_ones()};
  TrainerSetup setup = quiet_walk("run");
  std::string cause;
  SECTION("no batch at all") {
    result.reset();
    cause = "it ended before its first batch";
  }
  SECTION("no samples") {
    result = SourcedBatch{};
    cause = "it gave no samples";
  }
  SECTION("no tokens") {
    setup.train.max_duration = "100tok";
    cause = "max_duration is in tokens";
  }
  SECTION("an epoch that it did not declare") {
    result = SourcedBatch{pair_of_ones(), true};
    cause = "it completed an epoch";
  }
  SECTION("too few rows") {
    result = SourcedBatch{{.per_sample = {{"x", at::ones({2})}, {"y", at::ones({1})}}}};
    cause = "the source's tensor \"y\" needs one row for each of 2 samples";
  }
  SECTION("a sample that is too long") {
    result = SourcedBatch{{.offsets = {0, 2, 5}}};
    setup.algorithms = {std::make_shared<CutsToTwo>()};
    cause = "it gave a sample of 3 tokens, and the request's max_length is 2";
  }
  setup.batch_source = std::make_shared<ScriptedSource>(
      [&](const BatchRequest&, const State&, Control&) { return result; });
  CHECK_THROWS_WITH(fit(setup),
                    ContainsSubstring("batch source \"script\" failed at batch 1: " + cause));
}

TEST_CASE_METHOD(Workspace,
                 "a source that stores no position is refused in a run that can resume") {
  struct Forgetful : BatchSource {
    std::optional<SourcedBatch> next(const BatchRequest&, const State&, Control&) override {
      return {};
    }
  };
  CHECK_THAT(input_error_of([] {
               const Trainer trainer({.model = std::make_shared<Regression>(),
                                      .batch_source = std::make_shared<Forgetful>(),
                                      .run = {.dir = "run"},
                                      .train = {.max_duration = "1ba"}});
             }),
             ContainsSubstring("stores no position"));
}

TEST_CASE_METHOD(Workspace, "a source excludes train_data and its options") {
  TrainerSetup setup = quiet_walk("run");
  setup.train.drop_last = true;
  CHECK_THAT(input_error_of([&] { fit(setup); }),
             ContainsSubstring("train.drop_last is for train_data"));
  setup.train_data = std::make_shared<Points>(4);
  CHECK_THAT(input_error_of([&] { fit(setup); }), ContainsSubstring("not both"));
}

TEST_CASE_METHOD(Workspace, "processes share a stream, and resume it bit for bit after a kill") {
  const std::string folder = GENERATE("shared", "apart");
  REQUIRE(run_walker({"1", "alone"}).status == 0);
  REQUIRE(run_walker({"2", "whole"}).status == 0);
  check_same_metrics("whole", "alone");

  // By batch 9, the save of batch 4 is sure to be complete.
  CHECK(run_walker({"2", folder, "9"}).status != 0);
  if (folder == "apart") {
    CHECK_THAT(
        run_walker({"1", folder}).err,
        ContainsSubstring("a position of \"walk\" for each process; resume it with 2 of them"));
  }
  REQUIRE(run_walker({"2", folder}).status == 0);
  CHECK(metrics_of(folder) == metrics_of("whole"));
  const fs::path weights = "checkpoints/checkpoint-11/model.safetensors";
  CHECK(contents_of(folder / weights) == contents_of("whole" / weights));
}

}  // namespace tactus::test
