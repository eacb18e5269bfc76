#include <limits>

#include "support/toys.h"
#include "tactus/algorithms/ema.h"
#include "tactus/algorithms/swa.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

TrainerSetup with_ema(TrainerSetup setup) {
  setup.algorithms = {std::make_shared<Ema>(EmaOptions{.half_life = "4ba"})};
  return setup;
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice,
                 "the average is evaluated and exported, and training does not notice") {
  Trainer trainer(with_ema(saving_setup("run")));
  trainer.fit();
  trainer.close();
  const State& state = trainer.state();
  CHECK(identical(state.model().weights(), fit(toy_setup())));

  const TensorMap exported = read_safetensors("run/checkpoints/latest/model.safetensors");
  CHECK(exported.at("hidden").equal(state.averaged_weights().at("hidden").cpu()));
  CHECK_FALSE(exported.at("hidden").equal(state.model().weights().at("hidden").cpu()));

  TrainerSetup scoring = toy_setup();
  scoring.load = {.from = "run", .weights_only = true};
  CHECK(Trainer(scoring).eval().at("eval").metrics == state.evaluations().at("eval").metrics);
}

TEST_CASE_METHOD(Workspace, "a run resumed without its average goes on from the trained weights") {
  CHECK_THROWS(fit(with(with_ema(saving_setup("run")), crash_at(Event::BATCH_END, 6))));
  TrainerSetup rest = saving_setup("run");
  if (GENERATE(false, true)) rest.algorithms = {std::make_shared<Swa>(SwaOptions{"2dur"})};
  const TensorMap weights = fit(rest);
  CHECK(identical(weights, fit(toy_setup())));
  CHECK(identical(weights, read_safetensors("run/checkpoints/latest/model.safetensors")));
}

TEST_CASE_METHOD(Workspace, "an extension that puts the start ahead again drops the average") {
  const auto until = [](const fs::path& run, Time length) {
    TrainerSetup setup = saving_setup(run);
    setup.algorithms = {std::make_shared<Swa>()};
    setup.train.max_duration = length;
    return log_of([&] { fit(setup); });
  };
  until("run", "8ba");
  CHECK_THAT(until("run", "20ba"), ContainsSubstring("the average so far is dropped"));
  until("whole", "20ba");
  for (const std::string file : {"checkpoint-12/model.safetensors", "latest/model.safetensors"}) {
    CHECK(contents_of("run/checkpoints/" + file) == contents_of("whole/checkpoints/" + file));
  }
}

TEST_CASE_METHOD(Workspace, "buffers are averaged, used and resumed, and constant ones stay") {
  const at::Tensor constant = at::tensor({-0.0F, 0.1F, -std::numeric_limits<float>::infinity()});
  const auto setup_in = [&](const fs::path& run) {
    TrainerSetup setup = saving_setup(run);
    setup.model->register_buffer("constant", constant.clone());
    const at::Tensor steps = setup.model->register_buffer("steps", at::zeros({1}));
    setup.train.max_duration = Time("8ba");
    setup.algorithms = {
        std::make_shared<Swa>(SwaOptions{"0ba"}),
        std::make_shared<Meddler>(Event::AFTER_TRAIN_BATCH, [steps](State&) { steps.add_(1); })};
    return setup;
  };
  CHECK_THROWS(fit(with(setup_in("run"), crash_at(Event::BATCH_END, 6))));
  double evaluated = 0;
  const TensorMap trained = fit(with(
      setup_in("run"), at_event(Event::EVAL_BATCH_START, -1, [&](const State& state, Control&) {
        evaluated = state.model().weights().at("steps").item<double>();
      })));
  const TensorMap exported = read_safetensors("run/checkpoints/latest/model.safetensors");
  CHECK(trained.at("steps").item<double>() == 8);
  CHECK_THAT(exported.at("steps").item<double>(), WithinAbs(4.5, 1e-5));
  CHECK_THAT(evaluated, WithinAbs(4.5, 1e-5));
  CHECK(exported.at("constant").view(at::kInt).equal(constant.view(at::kInt)));

  // A checkpoint that has no average of a buffer resumes too.
  TrainerSetup older = setup_in("older");
  older.algorithms.push_back(std::make_shared<Meddler>(
      Event::BATCH_END, [](State& state) { state.averaged_weights().erase("steps"); }));
  CHECK_THROWS(fit(with(older, crash_at(Event::BATCH_END, 6))));
  CHECK_FALSE(
      read_safetensors("older/checkpoints/latest/state.safetensors").contains("trained/steps"));
  CHECK(identical(fit(setup_in("older")), trained));
}

TEST_CASE("the half-life means the same in any unit") {
  const auto average_with = [](Time half_life) {
    TrainerSetup setup = toy_setup();
    setup.algorithms = {std::make_shared<Ema>(EmaOptions{half_life})};
    Trainer trainer(setup);
    trainer.fit();
    return trainer.state().averaged_weights();
  };
  check_all_close(average_with(GENERATE(as<Time>(), "1ep", "0.4dur")), average_with("4ba"), 1e-6);
}

}  // namespace tactus::test
