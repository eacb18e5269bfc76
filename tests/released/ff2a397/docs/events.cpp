#include <ATen/ATen.h>

#include "tactus/core/log.h"
#include "tactus/train/model.h"
#include "tactus/train/trainer.h"

using namespace tactus;

struct Line : Model {
  TensorMap forward(const Batch& batch) override { return {{"y", batch.at("x") * slope}}; }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    return {(outputs.at("y") - batch.at("y")).square().sum()};
  }
  at::Tensor slope = register_parameter("slope", at::zeros({1}));
};

struct Doubles : Dataset {
  std::int64_t size() const override { return 100; }
  Batch load(std::span<const std::int64_t> indices) const override {
    const at::Tensor x = at::tensor(at::IntArrayRef(indices.data(), indices.size())) / 100.0;
    return {.per_sample = {{"x", x}, {"y", 2 * x}}};
  }
};

int main() {
  Trainer trainer({.model = std::make_shared<Line>(),
                   .train_data = std::make_shared<Doubles>(),
                   .train = {.max_duration = "5000ba", .batch_size = 10}});
  const Subscription watching = trainer.on(Event::BATCH_END, [](const State& state, Control& control) {
    if (state.loss() < 0.01) control.request_stop("the loss is low");
  });
  trainer.fit();
  watching.disconnect();
  log::info("stopped at batch {}", trainer.state().timestamp().batch);
}
