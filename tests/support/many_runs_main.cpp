// Trains recipe.toml many times in one job, since starting the processes takes longer than a run.
//
//   many_runs runs PROCESSES FILE    FILE is JSON, with a list of assignments for each run
//   many_runs COMMAND...             as tactus, with the components below
#include <ATen/ATen.h>
#include <torch/optim/adam.h>

#include <atomic>
#include <optional>
#include <utility>

#include "distributed/launch.h"
#include "distributed/world.h"
#include "recipe/assembly.h"
#include "support/lazy_optimizer.h"
#include "tactus/app/cli.h"
#include "tactus/core/errors.h"
#include "tactus/core/files.h"
#include "tactus/core/log.h"
#include "tactus/optim/alternating.h"
#include "tactus/optim/torch_optimizer.h"
#include "tactus/recipes/standard_registry.h"
#include "tactus/train/model.h"

namespace {

std::atomic<int> host_gathers = 0;

}  // namespace

#if TACTUS_MPI
#include <mpi.h>

// MPI's profiling interface. Each gather between the hosts makes this call once.
// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
int MPI_Iallgatherv(const void* own, int count, MPI_Datatype type, void* all, const int* counts,
                    const int* starts, MPI_Datatype all_type, MPI_Comm group,
                    MPI_Request* request) {
  ++host_gathers;
  return PMPI_Iallgatherv(own, count, type, all, counts, starts, all_type, group, request);
}
#endif

namespace {

using namespace tactus;

class GatherCounter : public Callback {
  void batch_start(const State& /*state*/, Control& control) override {
    control.log("gathers_in_last_step", host_gathers.exchange(0));
  }
  void after_backward(const State& /*state*/, Control& /*control*/) override {
    before_ = host_gathers;
  }
  void batch_end(const State& /*state*/, Control& control) override {
    control.log("gathers_after_backward", host_gathers - before_);
  }

  int before_ = 0;
};

class LonePredictor : public Callback {
  void batch_end(const State& state, Control& control) override {
    if (state.rank() == 0) control.predict(state.batch());
  }
};

class WeightWriter : public Algorithm {
  bool matches(Event event, const State& /*state*/) const override { return event == Event::INIT; }
  void apply(Event /*event*/, State& state, Control& /*control*/) override {
    for (const at::Tensor& parameter : state.model().parameters()) parameter.detach().zero_();
  }
};

// It divides each gradient by its norm, and so is wrong on a part of a tensor.
class NormalizedDescent : public Optimizer {
 public:
  void attach(const TensorMap& parameters) override {
    parameters_ = parameters;
    for (const auto& [name, each] : parameters) state_[name + ".mean"] = at::zeros_like(each);
  }
  void step(double lr_factor, double /*gradient_scale*/) override {
    for (const auto& [name, each] : parameters_) {
      if (!each.grad().defined()) continue;
      const at::Tensor& mean = state_[name + ".mean"].lerp_(each.grad(), 0.5);
      each.detach().sub_(mean / (mean.norm() + 1e-3), learning_rate() * lr_factor);
    }
  }
  double learning_rate() const override { return 0.02; }
  TensorMap state() const override { return state_; }

 private:
  TensorMap parameters_, state_;
};

std::shared_ptr<Optimizer> mixed_turns(const tactus::detail::NoOptions& /*options*/,
                                       const BuildContext& /*context*/) {
  const auto adam = torch::optim::AdamOptions(3e-3).eps(1e-5);
  return std::make_shared<AlternatingOptimizer>(std::vector<Turn>{
      {"torch", {"bert.*"}, torch_optimizer<torch::optim::Adam>(adam)},
      {"lazy", {"cls.*", "bert.embeddings.*"}, std::make_shared<test::LazyMomentum>()},
      {"bundled", {"*.bias"}, std::make_shared<AdamW>(AdamWOptions{.eps = 1e-5})}});
}

int train_each(const std::filesystem::path& file, const Registry& registry) {
  std::optional<std::string> failure;
  std::string current;
  // The Trainers are not given it. Each joins by itself, as those of a user's program do.
  tactus::detail::World world;
  try {
    log::set_level(log::Level::Warning);
    for (const nlohmann::json& run : nlohmann::json::parse(tactus::detail::read_file(file))) {
      current = run.dump();
      const auto recipe = tactus::detail::read_and_join(
          {"recipe.toml", run.get<std::vector<std::string>>()}, registry, world);
      Trainer trainer(tactus::detail::assemble_for_training(*recipe, registry));
      trainer.fit();
      trainer.close();
    }
  } catch (const std::exception& error) {
    failure = error.what();
    log::write(log::Level::Error, *failure + "\nin " + current);
  }
  world.leave(failure ? 1 : 0, failure);
  return failure ? 1 : 0;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
  Registry registry = standard_registry();
  registry.callbacks.add<GatherCounter>("gather_counter", "Counts the messages between hosts.");
  registry.callbacks.add<LonePredictor>("lone_predictor", "Predicts in rank 0 only.");
  registry.algorithms.add<WeightWriter>("weight_writer", "Changes the weights at INIT.");
  registry.optimizers.add<NormalizedDescent>("normalized", "An optimizer of a user's own.");
  registry.optimizers.add<Optimizer>("mixed", "Three kinds that take turns.", mixed_turns);
  if (argc != 4 || std::string_view(argv[1]) != "runs") return run_cli(argc, argv, registry);
  const int processes = std::stoi(argv[2]);
  if (processes == 1) return train_each(argv[3], registry);
  return tactus::detail::launch_locally(processes, {"runs", "1", argv[3]}, /*through_mpi=*/true);
}
