// Trains a network with batch norm in several ways, and writes each result to NAME-PROCESSES.
//
//   normed PROCESSES
#include "distributed/launch.h"
#include "support/plain_modules.h"
#include "tactus/weights/safetensors.h"

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
  using namespace tactus;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (const int processes = std::stoi(arguments.at(0)); processes > 1) {
    return tactus::detail::launch_locally(processes, {"1"}, /*through_mpi=*/true);
  }
  const std::map<std::string, std::shared_ptr<Model>> models = {
      {"plain", std::make_shared<test::NormedNetwork>(true)},
      {"zero", std::make_shared<test::NormedNetwork>(true)},
      {"contrasting", std::make_shared<test::ContrastingNetwork>(true)},
      {"choosy", std::make_shared<test::ChoosyNetwork>(true)}};
  for (const auto& [name, model] : models) {
    TrainerSetup setup = test::plain_setup(model);
    // One batch, so that no step is without any gradient.
    if (name == "choosy") setup.train = {.max_duration = "3ep", .batch_size = 20, .shuffle = false};
    if (name == "zero") setup.distributed = {.zero_stage = 2, .bucket_mib = 1e-5};
    Trainer trainer(std::move(setup));
    const State& state = trainer.state();
    // One process's request pauses all.
    if (state.rank() == state.world_size() - 1) trainer.pause();
    if (trainer.fit().finished || !trainer.fit().finished) return 1;
    if (state.rank() > 0) continue;
    TensorMap weights = state.model().weights();
    for (auto& [key, weight] : weights) weight = weight.detach().to(at::kFloat);
    write_safetensors(name + "-" + std::to_string(state.world_size()), weights);
  }
  return 0;
}
