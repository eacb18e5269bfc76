// Trains one weight, and links to tactus::engine alone. It prints the weight that it begins with.
//
//   engine_only RUN_DIR REMOTE WEIGHTS    the last two may be empty
#include <ATen/ATen.h>

#include <iostream>

#include "tactus/callbacks/checkpoint_saver.h"
#include "tactus/train/model.h"
#include "tactus/train/trainer.h"

namespace {

using namespace tactus;

struct Constant : Model {
  TensorMap forward(const Batch& /*batch*/) override { return {}; }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& /*outputs*/) override {
    return {(batch.at("y") - value).square().sum()};
  }
  at::Tensor value = register_parameter("value", at::zeros({1}));
};

struct Ones : Dataset {
  std::int64_t size() const override { return 8; }
  Batch load(std::span<const std::int64_t> indices) const override {
    return {.per_sample = {{"y", at::ones({std::ssize(indices)})}}};
  }
};

}  // namespace

int main(int /*argc*/, char** argv) {
  try {
    const auto model = std::make_shared<Constant>();
    TrainerSetup setup{.model = model,
                       .train_data = std::make_shared<Ones>(),
                       .callbacks = {std::make_shared<CheckpointSaver>()},
                       .train = {.max_duration = "2ba", .batch_size = 4}};
    setup.run.dir = argv[1];
    setup.run.remote = argv[2];
    setup.load.from = argv[3];
    setup.load.weights_only = !setup.load.from.empty();
    Trainer trainer(std::move(setup));
    std::cout << model->value.item<float>();
    trainer.fit();
  } catch (const std::exception& error) {
    std::cerr << error.what();
    return 2;
  }
}
