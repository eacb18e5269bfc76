#include "support/toys.h"

namespace tactus::test {
namespace {

struct SavedRun : Workspace {
  SavedRun()
      : weights(fit(with(
            saving_setup("run"), at_event(Event::FIT_START, 0, [](const State&, Control& control) {
              control.user_state() = {{"note", "héllo"},
                                      {"worst", -std::numeric_limits<double>::infinity()}};
            })))) {}

  static std::int64_t steps_of(const Trainer& trainer, const std::string& parameter) {
    return trainer.state().optimizer().state().at(parameter + ".step").item<std::int64_t>();
  }

  TensorMap weights;
};

struct Headed : Regression {
  Headed() : Regression(5) { register_parameter("head", at::ones({2})); }
};

struct Biasless : Model {
  Biasless() { register_parameter("hidden", at::ones({3, 4})); }
  TensorMap forward(const Batch& /*batch*/) override { return {}; }
  std::vector<at::Tensor> loss(const Batch& /*batch*/, TensorMap& /*outputs*/) override {
    return {};
  }
};

}  // namespace

TEST_CASE_METHOD(SavedRun, "loading returns the path and the user state") {
  const LoadResult result = Trainer(toy_setup()).load({.from = "run"});
  CHECK(result.path == "run/checkpoints/checkpoint-10");
  CHECK(result.user_state["note"] == "héllo");
  CHECK(result.user_state["worst"] == -std::numeric_limits<double>::infinity());
  CHECK(result.mismatch.empty());
}

TEST_CASE_METHOD(SavedRun, "a checkpoint loads in the parts that are asked for") {
  const auto [options, optimizer_steps, batch] =
      GENERATE(table<LoadOptions, std::int64_t, std::int64_t>({
          {{.from = "run"}, 10, 10},
          {{.from = "run", .weights_only = true}, 0, 0},
          {{.from = "run", .optimizer = false}, 0, 10},
          {{.from = "run", .clock = false}, 10, 0},
      }));
  TrainerSetup setup = saving_setup("next");
  setup.load = options;
  Trainer trainer(setup);
  CHECK(identical(trainer.state().model().weights(), weights));
  CHECK(steps_of(trainer, "hidden") == optimizer_steps);
  CHECK(trainer.state().timestamp().batch == batch);
}

TEST_CASE_METHOD(SavedRun, "a run that has its own checkpoint does not load again") {
  TrainerSetup setup = saving_setup("run");
  setup.load = {.from = "run/checkpoints/checkpoint-4", .weights_only = true};
  CHECK(Trainer(setup).state().timestamp().batch == 10);
}

TEST_CASE_METHOD(SavedRun, "weights that do not fit are refused, or listed") {
  const auto headed = [] {
    TrainerSetup setup = toy_setup();
    setup.model = std::make_shared<Headed>();
    return setup;
  };
  CHECK_THAT(input_error_of([&] { Trainer(headed()).load({.from = "run"}); }),
             ContainsSubstring("missing: head; of another shape: hidden"));

  Trainer lenient(headed());
  const WeightMismatch mismatch = lenient.load({.from = "run", .strict = false}).mismatch;
  CHECK(mismatch.missing == Strings{"head"});
  CHECK(mismatch.misshapen == Strings{"hidden"});
  CHECK(lenient.state().model().weights().at("bias").equal(weights.at("bias")));
  CHECK(steps_of(lenient, "bias") == 10);
  CHECK(steps_of(lenient, "hidden") == 0);

  CHECK(Trainer(headed()).load({.from = "run", .ignore = {"h*"}}).mismatch.empty());
  CHECK(Trainer({.model = std::make_shared<Biasless>()})
            .load({.from = "run", .strict = false})
            .mismatch.unexpected == Strings{"bias", "seen"});
}

TEST_CASE_METHOD(SavedRun, "an ignored weight keeps its initial value") {
  Trainer trainer(toy_setup());
  trainer.load({.from = "run", .ignore = {"bias"}});
  CHECK(trainer.state().model().weights().at("bias").item<double>() == 0);
  CHECK(trainer.state().model().weights().at("hidden").equal(weights.at("hidden")));
  CHECK(steps_of(trainer, "bias") == 0);
}

}  // namespace tactus::test
