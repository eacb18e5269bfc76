#include "support/toys.h"
#include "tactus/train/eval_mode_guard.h"

namespace tactus::test {
namespace {

using BatchNumbers = std::vector<std::int64_t>;

std::shared_ptr<Callback> note_batches(Event when, BatchNumbers& batches) {
  return at_event(
      when, -1, [&](const State& state, Control&) { batches.push_back(state.timestamp().batch); });
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "a plain module trains, evaluates and predicts without a recipe") {
  TrainerSetup setup = toy_setup();
  setup.schedule = nullptr;
  setup.train.max_duration = 50;
  Trainer trainer(setup);
  const double before = trainer.eval().at("eval").metrics.at("loss");
  trainer.fit();
  const Evaluation after = trainer.eval().at("eval");
  CHECK(after.metrics.at("loss") < 0.1 * before);
  CHECK(after.count == 6);
  CHECK(trainer.state().timestamp().sample == 50 * 14);

  const std::vector<TensorMap> predictions = trainer.predict(std::make_shared<Points>(6));
  const at::Tensor targets = Points(6).load(BatchNumbers{0, 1, 2, 3, 4, 5}).at("y");
  const at::Tensor errors =
      at::cat({predictions.at(0).at("y"), predictions.at(1).at("y")}) - targets;
  CHECK_THAT(errors.square().mean().item<double>(), WithinRel(after.metrics.at("loss"), 1e-4));
}

TEST_CASE_METHOD(OnEachDevice,
                 "microbatches give the whole batch's gradient, in a short last batch too") {
  const auto gradients = [](MicrobatchSize size) {
    std::vector<TensorMap> steps;
    TrainerSetup setup =
        with(toy_setup(), at_event(Event::AFTER_TRAIN_BATCH, -1, [&](const State& state, Control&) {
               steps.push_back(gradients_of(state.model().unique_parameters()));
             }));
    static_cast<Regression&>(*setup.model).noisy = false;
    setup.train = {.max_duration = "1ep", .batch_size = 9, .microbatch_size = size};
    fit(setup);
    return steps;
  };
  const std::vector<TensorMap> split = gradients(GENERATE(1, 2, 4, 100));
  const std::vector<TensorMap> whole = gradients({});
  REQUIRE(split.size() == 2);
  check_all_close(split[0], whole[0], 1e-5);
  check_all_close(split[1], whole[1], 1e-5);
}

TEST_CASE_METHOD(OnEachDevice, "a run ends at its length, in any unit") {
  const auto [length, batches] =
      GENERATE(table<Time, std::int64_t>({{"5ba", 5}, {"2ep", 8}, {"15sp", 5}, {"2iter", 16}}));
  BatchNumbers epoch_ends;
  TrainerSetup setup = with(toy_setup(), note_batches(Event::EPOCH_END, epoch_ends));
  setup.train.max_duration = length;
  setup.train.iteration_length = "2ep";
  Trainer trainer(setup);
  trainer.fit();
  CHECK(trainer.state().timestamp().batch == batches);
  CHECK(std::ssize(epoch_ends) == batches / 4);
}

TEST_CASE_METHOD(OnEachDevice, "a length in tokens is refused for data that has none") {
  TrainerSetup setup = toy_setup();
  setup.train.max_duration = "100tok";
  CHECK_THAT(input_error_of([&] { fit(setup); }), ContainsSubstring("no tokens"));
}

TEST_CASE_METHOD(OnEachDevice, "wall time follows the given clock, and leaves out evaluation") {
  using namespace std::chrono_literals;
  std::chrono::nanoseconds now = 1000h;
  BatchNumbers evaluated;
  TrainerSetup setup = toy_setup();
  setup.clock = [&] { return now; };
  setup.train.max_duration = "1m";
  setup.train.eval_interval = "25s";
  setup.callbacks = {
      at_event(Event::AFTER_FORWARD, -1, [&](const State&, Control&) { now += 10s; }),
      at_event(Event::EVAL_END, -1, [&](const State&, Control&) { now += 1h; }),
      note_batches(Event::EVAL_END, evaluated)};
  fit(setup);
  CHECK(evaluated == BatchNumbers{3, 5, 6});
}

TEST_CASE_METHOD(OnEachDevice, "an interval can be any function") {
  BatchNumbers evaluated;
  TrainerSetup setup = with(toy_setup(), note_batches(Event::EVAL_END, evaluated));
  setup.train.eval_interval = [](const State& state, Event event) {
    return event == Event::BATCH_END &&
           std::has_single_bit(static_cast<std::uint64_t>(state.timestamp().batch));
  };
  fit(setup);
  CHECK(evaluated == BatchNumbers{1, 2, 4, 8});
}

TEST_CASE_METHOD(OnEachDevice,
                 "a stop asked for at any event ends with one evaluation and a checkpoint") {
  const auto [event, batch] = GENERATE(table<Event, std::int64_t>({{Event::BATCH_START, 3},
                                                                   {Event::BATCH_END, 4},
                                                                   {Event::BATCH_CHECKPOINT, 4},
                                                                   {Event::EPOCH_END, 4},
                                                                   {Event::EPOCH_CHECKPOINT, 4}}));
  BatchNumbers evaluated;
  const auto setup = [&] {
    TrainerSetup made =
        with(saving_setup("run", {.interval = "100ba"}), note_batches(Event::EVAL_END, evaluated));
    made.train.eval_interval = "100ba";
    return with(made, at_event(event, batch, [](const State&, Control& control) {
                  control.request_stop("enough");
                }));
  };
  fit(setup());
  CHECK(names_in("run/checkpoints") == Strings{"checkpoint-4", "latest"});
  CHECK_THAT(log_of([&] { fit(setup()); }), ContainsSubstring("already finished"));
  CHECK(evaluated == BatchNumbers{4});
}

TEST_CASE_METHOD(OnEachDevice, "evaluating never changes what training then does") {
  TrainerSetup never = toy_setup();
  never.evaluators.clear();
  TrainerSetup always = toy_setup();
  always.train.eval_interval = "1ba";
  const TensorMap expected = fit(never);

  Trainer trainer(always);
  trainer.eval();
  trainer.predict(std::make_shared<Points>(3));
  trainer.fit();
  CHECK(identical(trainer.state().model().weights(), expected));
}

TEST_CASE("EvalModeGuard gives each submodule its own mode back, also on an exception") {
  torch::nn::Module root;
  const auto frozen = root.register_module("frozen", std::make_shared<torch::nn::Module>());
  const auto inner = frozen->register_module("inner", std::make_shared<torch::nn::Module>());
  frozen->eval();
  inner->train();
  const auto modes = [&] {
    return std::vector{root.is_training(), frozen->is_training(), inner->is_training()};
  };

  const auto fail_inside = [&] {
    const EvalModeGuard guard(root);
    CHECK(modes() == std::vector{false, false, false});
    throw Error("inside");
  };
  CHECK_THROWS_AS(fail_inside(), Error);
  CHECK(modes() == std::vector{true, false, true});
}

}  // namespace tactus::test
