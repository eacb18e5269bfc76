#include "tactus/optim/alternating.h"

#include <torch/optim/adam.h>
#include <torch/optim/sgd.h>

#include "support/layouts.h"
#include "support/lazy_optimizer.h"
#include "support/recipes.h"
#include "support/tensors.h"
#include "tactus/optim/torch_optimizer.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

// The critic learns what the actor's actions are worth, and the actor to please the critic.
class ActorAndCritic : public Model {
 public:
  TensorMap forward(const Batch& batch) override {
    const at::Tensor action = batch.at("x").mv(actor).tanh();
    return {{batch.turn, (action * critic[0]) + critic[1]}};
  }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    if (batch.turn == "actor") return {(outputs.at("actor") - 1).square().sum() * actor_scale};
    return {(outputs.at(batch.turn) - batch.at("y")).square().sum()};
  }

  at::Tensor actor = register_parameter("actor", at::arange(3, at::kFloat).cos());
  at::Tensor critic = register_parameter("critic", at::full({2}, 0.5));
  double actor_scale = 1;
};

std::vector<Turn> critic_then_actor() {
  return {{"critic", {"critic"}, torch_optimizer<torch::optim::Adam>(0.05), 2},
          {"actor", {"actor"}, torch_optimizer<torch::optim::SGD>(0.01)}};
}

TrainerSetup in_turns(std::vector<Turn> turns, TrainerSetup setup = toy_setup()) {
  setup.model = std::make_shared<ActorAndCritic>();
  setup.optimizer = std::make_shared<AlternatingOptimizer>(std::move(turns));
  setup.schedule = nullptr;
  return setup;
}

at::Tensor mean_loss_in(const std::string& turn, Model& model, Batch batch) {
  batch.turn = turn;
  TensorMap outputs = model.forward(batch);
  return model.loss(batch, outputs)[0] / batch.samples();
}

}  // namespace

TEST_CASE_METHOD(Workspace, "optimizers that take turns take the steps of a plain loop") {
  TrainerSetup setup = in_turns(critic_then_actor(), saving_setup("run"));
  setup.run.device = Device::Cpu;
  std::vector<Batch> batches;
  setup = with(setup, at_event(Event::BATCH_START, -1, [&](const State& state, Control&) {
                 batches.push_back(state.batch());
                 CHECK(state.learning_rate() == (state.batch().turn == "actor" ? 0.01 : 0.05));
               }));
  setup = with(setup, at_event(Event::AFTER_TRAIN_BATCH, -1, [](const State& state, Control&) {
                 for (const auto& [name, parameter] : state.model().unique_parameters()) {
                   CHECK(parameter.grad().defined() == (name == state.batch().turn));
                   CHECK(parameter.requires_grad());
                 }
               }));
  const TensorMap weights = fit(setup);

  ActorAndCritic plain;
  torch::optim::Adam of_critic({plain.critic}, 0.05);
  torch::optim::SGD of_actor({plain.actor}, 0.01);
  for (std::int64_t step = 0; step < 10; ++step) {
    const std::string turn = step % 3 == 2 ? "actor" : "critic";
    CHECK(batches.at(step).turn == turn);
    plain.zero_grad();
    const at::Tensor loss = mean_loss_in(turn, plain, batches.at(step));
    loss.backward();
    turn == "actor" ? of_actor.step() : of_critic.step();
    CHECK(logged("run", "loss/" + turn).at(step + 1) == loss.item<double>());
  }
  CHECK(identical(weights, plain.weights()));
  CHECK(batches_with("run", "loss/actor") == Batches{3, 6, 9});

  const Batch held_out = Points(6).load(std::vector<std::int64_t>{0, 1, 2, 3, 4, 5});
  const nlohmann::json scores = metrics_of("run", "eval").back();
  const auto actor = mean_loss_in("actor", plain, held_out).item<double>();
  const auto critic = mean_loss_in("critic", plain, held_out).item<double>();
  CHECK_THAT(scores.at("loss/actor"), WithinRel(actor, 1e-6));
  CHECK_THAT(scores.at("loss/critic"), WithinRel(critic, 1e-6));
  CHECK_THAT(scores.at("loss"), WithinRel(actor + critic, 1e-6));
}

TEST_CASE_METHOD(Workspace,
                 "turns of every kind of optimizer resume exactly, also with shared parameters") {
  const auto setup_in = [](const fs::path& dir) {
    return in_turns({{"critic", {"*"}, torch_optimizer<torch::optim::Adam>(0.05), 3},
                     {"actor", {"actor"}, std::make_shared<AdamW>(), 2},
                     {"third", {"*"}, std::make_shared<LazyMomentum>()}},
                    saving_setup(dir));
  };
  // The third turn has had no step at the first checkpoint, and one at the second.
  for (const std::int64_t batch : {5, 9}) {
    const TrainerSetup setup = setup_in("broken");
    CHECK_THROWS_WITH(fit(with(setup, crash_at(Event::BATCH_END, batch))),
                      ContainsSubstring("crash"));
  }
  const TensorMap resumed = fit(setup_in("broken"));
  CHECK(identical(resumed, fit(setup_in("whole"))));
  const fs::path file = "checkpoints/latest/optimizer.safetensors";
  CHECK(identical(read_safetensors("broken" / file), read_safetensors("whole" / file)));
}

TEST_CASE_METHOD(Workspace, "each turn has its own usual loss, and its own count of bad steps") {
  TrainerSetup setup = in_turns(critic_then_actor(), saving_setup("run", {.interval = "40ba"}));
  setup.evaluators.clear();
  setup.train = {.max_duration = "45ba", .batch_size = 14};
  setup.optimizer = std::make_shared<AlternatingOptimizer>(
      AlternatingOptions{{{.name = "critic", .match = {"critic"}, .batches = 2},
                          {.name = "actor", .match = {"actor"}}}});
  double& actor_scale = dynamic_cast<ActorAndCritic&>(*setup.model).actor_scale;

  SECTION("a loss that is always larger is no spike, but a jump is") {
    setup.recovery = {.rollback = true, .spike_factor = 2, .skip_batches = 1};
    fit(with(setup, at_event(Event::BATCH_START, -1, [&](const State& state, Control&) {
               actor_scale = state.timestamp().batch == 44 ? 3000 : 1000;
             })));
    const auto state = nlohmann::json::parse(contents_of("run/checkpoints/latest/state.json"));
    CHECK(state.at("recovery").at("rollbacks").dump() == "[[45,45]]");
  }
  SECTION("the other's good steps do not hide that one never learns") {
    actor_scale = kNaN;
    CHECK_THROWS_WITH(fit(setup),
                      ContainsSubstring("batch 15") && ContainsSubstring("5 bad steps"));
  }
}

TEST_CASE("turns that do not fit the model are refused") {
  const auto error_with = [](const std::function<void(std::vector<Turn>&)>& change) {
    std::vector<Turn> turns = critic_then_actor();
    change(turns);
    return input_error_of([&] { Trainer(in_turns(turns)).close(); });
  };
  CHECK_THAT(error_with([](auto& turns) { turns.pop_back(); }),
             ContainsSubstring("no turn of the optimizer trains actor"));
  CHECK_THAT(error_with([](auto& turns) { turns[1].match.emplace_back("actress"); }),
             ContainsSubstring(R"(the turn "actor": "actress" matches no parameter)"));
  CHECK_THAT(error_with([](auto& turns) { turns[1].name = "critic"; }),
             ContainsSubstring("of its own"));
  CHECK_THAT(error_with([](auto& turns) { turns[1].optimizer = turns[0].optimizer; }),
             ContainsSubstring("of its own"));
  CHECK_THAT(error_with([](auto& turns) { turns[1].name = "a.b"; }),
             ContainsSubstring("needs a name"));
  CHECK_THAT(error_with([](auto& turns) { turns[1].batches = 0; }), ContainsSubstring("from 1 to"));
  CHECK_THAT(error_with([](auto& turns) { turns.clear(); }),
             ContainsSubstring("at least one turn"));
}

TEST_CASE_METHOD(Project, "turns train and resume on two processes as on one") {
  if (TACTUS_MPI == 0) SKIP("this build has no MPI");
  const Strings common = {"scheduler.type=constant", "train.max_duration=8ba", "optimizer="};
  const std::map<std::string, Strings> optimizers = {
      {"mixed", common + Strings{"optimizer.type=mixed"}},
      {"bundled", common + Strings{"optimizer.type=alternating",
                                   "optimizer.turns=[{name='a', match='bert.*', eps=1e-5}, "
                                   "{name='b', match=['cls.*', '*.dense.*'], eps=1e-5}]"}}};
  const std::vector<std::pair<std::string, JobLayout>> cases = {
      {"mixed", {2, 0}}, {"mixed", {2, 1}}, {"mixed", {2, 2}}, {"bundled", {2, 3}}};
  const auto going_on_from = [](const std::string& run) {
    return Strings{std::format("load.from={}/checkpoints/checkpoint-4", run)};
  };
  ManyRuns runs;
  for (const auto& [kind, layout] : cases) {
    const std::string run = kind + layout.name();
    runs.add(layout, run, optimizers.at(kind));
    runs.add(layout, run + "-resumed", optimizers.at(kind) + going_on_from(run));
  }
  runs.train();
  for (const auto& [kind, settings] : optimizers) runs.add({}, kind, settings);
  runs.add({}, "gathered", optimizers.at("mixed") + going_on_from("mixedp2-s2-t1"));
  runs.train();

  const auto check_losses = [](const std::string& run, const std::string& expected,
                               std::size_t count, double within) {
    CAPTURE(run);
    CHECK(logged(run, "loss").size() == count);
    for (const auto& [batch, loss] : logged(run, "loss")) {
      CHECK_THAT(loss, WithinRel(logged(expected, "loss").at(batch), within));
    }
  };
  for (const auto& [kind, layout] : cases) {
    check_losses(kind + layout.name(), kind, 8, 1e-5);
    check_losses(kind + layout.name() + "-resumed", kind + layout.name(), 4, 0);
  }
  check_losses("gathered", "mixed", 4, 1e-5);
}

}  // namespace tactus::test
