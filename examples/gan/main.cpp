// A generator learns to draw rings, against a discriminator. Each has a torch::optim optimizer, and
// they take turns. The report of the run shows the pictures as they improve.
//
//   gan [FOLDER [DURATION]]
#include <torch/optim/adam.h>
#include <torch/utils.h>

#include <iostream>
#include <string_view>

#include "gan.h"
#include "rings.h"
#include "tactus/callbacks/checkpoint_saver.h"
#include "tactus/callbacks/metrics_log.h"
#include "tactus/callbacks/progress_log.h"
#include "tactus/optim/alternating.h"
#include "tactus/optim/decay_schedules.h"
#include "tactus/optim/torch_optimizer.h"
#include "tactus/train/trainer.h"

namespace {

tactus::Turn turn_of(const std::string& network) {
  const auto options = torch::optim::AdamOptions(2e-3).betas({0.5, 0.999});
  return {.name = network,
          .match = {network + ".*"},
          .optimizer = tactus::torch_optimizer<torch::optim::Adam>(options)};
}

void print_side_by_side(const torch::Tensor& images) {
  constexpr std::string_view kShades = " .:+#";
  const torch::Tensor shades = (torch::cat(images.squeeze(1).unbind(), 1) * 4).round().cpu();
  for (const torch::Tensor& row : shades.unbind()) {
    for (const torch::Tensor& shade : row.unbind()) {
      std::cout << std::string(2, kShades.at(shade.item<int>()));
    }
    std::cout << '\n';
  }
}

void train(const std::filesystem::path& folder, const char* duration) {
  using namespace tactus;
  torch::manual_seed(0);  // for the first weights and this noise
  const auto gan = std::make_shared<Gan>(Rings::kSide);
  const torch::Tensor noise = torch::randn({16, Gan::kNoise});
  Trainer trainer({
      .model = gan,
      .train_data = std::make_shared<Rings>(),
      .optimizer = std::make_shared<AlternatingOptimizer>(
          std::vector{turn_of("discriminator"), turn_of("generator")}),
      .schedule = std::make_shared<LinearSchedule>(),
      .callbacks = {std::make_shared<CheckpointSaver>(
                        CheckpointSaverOptions{.interval = "0.1dur", .keep = 2}),
                    std::make_shared<MetricsLog>(), std::make_shared<ProgressLog>()},
      .run = {.dir = folder, .threads = 1},  // more would only wait for each other
      .train = {.max_duration = duration, .batch_size = 64},
  });

  const auto draw = [&] { return gan->generate(noise.to(trainer.state().device())); };
  trainer.on(Event::BATCH_END, [&](const State& state, Control& control) {
    if (state.timestamp().batch % 250 != 0) return;
    control.infer([&](Model& /*model*/) { control.log_image("samples", draw()); });
  });
  trainer.fit();
  trainer.infer([&](Model& /*model*/) { print_side_by_side(draw().slice(0, 0, 3)); });
  trainer.close();
}

}  // namespace

int main(int argc, char** argv) try {
  train(argc > 1 ? argv[1] : "runs/gan", argc > 2 ? argv[2] : "3000ba");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
