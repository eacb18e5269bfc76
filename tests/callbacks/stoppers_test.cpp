#include "checkpoint/run_folder.h"
#include "support/toys.h"
#include "tactus/callbacks/early_stopper.h"
#include "tactus/callbacks/threshold_stopper.h"

namespace tactus::test {
namespace {

// Its value is given for each batch.
struct Script : Metric {
  explicit Script(std::vector<double> given) : values(std::move(given)) {}
  void reset() override {}
  void update(const Batch& /*batch*/, const TensorMap& /*outputs*/) override {}
  double value() const override {
    return values.at(std::min<std::size_t>(batch, values.size()) - 1);
  }

  std::vector<double> values;
  std::int64_t batch = 1;
};

TrainerSetup scripted(const std::vector<double>& scores, std::shared_ptr<Callback> stopper) {
  const auto script = std::make_shared<Script>(scores);
  TrainerSetup setup = with(saving_setup("run", {.interval = "1ba"}), std::move(stopper));
  setup.metrics = {{"score", script}};
  setup.train.eval_interval = "1ba";
  return with(setup, at_event(Event::BATCH_END, -1, [=](const State& state, Control&) {
                script->batch = state.timestamp().batch;
              }));
}

std::int64_t last_batch_of(const TrainerSetup& setup) {
  Trainer trainer(setup);
  trainer.fit();
  return trainer.state().timestamp().batch;
}

std::shared_ptr<Callback> early(const EarlyStopperOptions& options) {
  return std::make_shared<EarlyStopper>(options);
}

}  // namespace

TEST_CASE_METHOD(Workspace, "the early stopper waits its patience from the last real improvement") {
  const auto [scores, options, expected] =
      GENERATE(table<std::vector<double>, EarlyStopperOptions, int>({
          {{1, 2, 3, 2}, {.metric = "score", .patience = "2ba"}, 5},
          {{1, 2, 3, 2}, {.metric = "score", .mode = BestMode::Min, .patience = "2ba"}, 3},
          {{1, 2, 2.1, 2.2, 2.3}, {.metric = "score", .patience = "3ba", .min_delta = 0.5}, 5},
          {{1, 2, 3, 2}, {.metric = "score", .patience = "1ep"}, 7},
          {{1, 2, 2}, {.metric = "score", .patience = "0ba"}, 3},
          {{kNaN, 1, kNaN}, {.metric = "score", .patience = "0.3dur"}, 5},
          {{kNaN}, {.metric = "score", .patience = "2ba"}, 3},
          {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, {.metric = "score", .patience = "1ba"}, 10},
      }));
  CHECK(last_batch_of(scripted(scores, early(options))) == expected);
}

TEST_CASE_METHOD(Workspace, "an early stopper keeps its best model, also over a crash") {
  const auto setup = [] {
    TrainerSetup all =
        scripted({1, 5, 5.1, 2, 1}, early({.metric = "score", .patience = "4ba", .min_delta = 1}));
    all.callbacks.front() =
        std::make_shared<CheckpointSaver>(CheckpointSaverOptions{.interval = "2ba", .keep = 1});
    return all;
  };
  CHECK_THROWS(fit(with(setup(), crash_at(Event::BATCH_END, GENERATE(3, 5)))));
  fit(setup());
  CHECK(names_in("run/checkpoints") == Strings{"best", "checkpoint-3", "checkpoint-6", "latest"});
  CHECK(detail::RunFolder({}).locate("run") == "run/checkpoints/checkpoint-3");
}

TEST_CASE_METHOD(Workspace, "a stopper of the training loss keeps the model of the lowest") {
  fit(with(saving_setup("run", {.keep = 1}),
           early({.metric = "train_loss", .interval = "1ba", .patience = "2ba"})));
  const std::vector<nlohmann::json> steps = metrics_of("run", "train");
  const nlohmann::json lowest =
      std::ranges::min(steps, {}, [](const nlohmann::json& step) { return step["loss"]; });
  REQUIRE(lowest != steps.back());
  CHECK(detail::RunFolder({}).locate("run").filename() == detail::checkpoint_name(lowest["batch"]));
}

TEST_CASE_METHOD(Workspace,
                 "patience carries over a resume, and Trainer::eval() does not touch it") {
  const auto setup = [] {
    return scripted({1, 5, 1}, early({.metric = "score", .patience = "4ba"}));
  };
  CHECK_THROWS(fit(with(setup(), crash_at(Event::BATCH_END, 5))));
  const TrainerSetup rest = setup();
  Trainer trainer(rest);
  dynamic_cast<Script&>(*rest.metrics.at("score")).values[0] = 100;
  trainer.eval();
  trainer.fit();
  CHECK(trainer.state().timestamp().batch == 6);
}

TEST_CASE_METHOD(Workspace, "a best on other evaluation data is forgotten") {
  const auto setup = [] {
    return scripted({1, 5, 1}, early({.metric = "score", .patience = "4ba"}));
  };
  CHECK_THROWS(fit(with(setup(), crash_at(Event::BATCH_END, 5))));
  TrainerSetup rest = setup();
  rest.evaluators[0].data = std::make_shared<Points>(5);
  CHECK(last_batch_of(rest) == 9);
}

TEST_CASE_METHOD(Workspace,
                 "the threshold stopper stops at the first reading that is good enough") {
  const auto threshold = [](const ThresholdStopperOptions& options) {
    return std::make_shared<ThresholdStopper>(options);
  };
  CHECK(last_batch_of(scripted({1, kNaN, 3, 4}, threshold({.metric = "score", .threshold = 3}))) ==
        3);

  fit(saving_setup("plain"));
  const std::vector<nlohmann::json> steps = metrics_of("plain", "train");
  const double second_mean = (steps[3]["loss"].get<double>() + steps[4]["loss"].get<double>() +
                              steps[5]["loss"].get<double>()) /
                             3;
  const auto last_with = [&](double limit) {
    return last_batch_of(with(
        toy_setup(), threshold({.metric = "train_loss", .interval = "3ba", .threshold = limit})));
  };
  CHECK(last_with(second_mean + 1e-9) == 6);
  CHECK(last_with(second_mean - 1e-9) > 6);
}

TEST_CASE("a stopper's metric and evaluator must exist") {
  CHECK_THAT(input_error_of([] { fit(with(toy_setup(), early({.metric = "los"}))); }),
             ContainsSubstring(R"(metric: the run has no "los"; did you mean "loss"?)"));
  CHECK_THAT(input_error_of([] { fit(with(toy_setup(), early({.evaluator = "dev"}))); }),
             ContainsSubstring(R"(evaluator: the run has no "dev")"));
}

}  // namespace tactus::test
