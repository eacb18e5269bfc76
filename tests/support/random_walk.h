#pragma once

#include <ATen/ATen.h>

#include <algorithm>
#include <vector>

#include "tactus/callbacks/checkpoint_saver.h"
#include "tactus/callbacks/metrics_log.h"
#include "tactus/optim/adam.h"
#include "tactus/train/model.h"
#include "tactus/train/trainer.h"

// A stream in which each sample depends on all before it, and a model that learns from it.
namespace tactus::test {

class RandomWalk : public BatchSource {
 public:
  explicit RandomWalk(std::int64_t samples) : left_(samples) { set_name("walk"); }

  std::optional<SourcedBatch> next(const BatchRequest& request, const State& /*state*/,
                                   Control& /*control*/) override {
    const std::int64_t count = std::min(request.shape.size.count, left_);
    left_ -= count;
    std::vector<float> own;
    for (std::int64_t i = 0; i < count; ++i) {
      place_ += request.key[i].uniform() - 0.5;
      const bool is_own = i * request.processes / count == request.rank;
      if (is_own) own.push_back(place_.item<float>());
    }
    if (own.empty()) return {};
    const at::Tensor x = at::tensor(own);
    return SourcedBatch{{.per_sample = {{"x", x}, {"y", 2 * x}}}};
  }

  void save_state(SavedState& saved) const override {
    saved = {{{"left", left_}}, {{"place", place_}}};
  }
  void load_state(const SavedState& saved) override {
    left_ = saved.values.at("left");
    place_ = saved.tensors.at("place").clone();
  }

 private:
  std::int64_t left_;
  at::Tensor place_ = at::ones({});
};

/// It adds noise to the targets, by each sample's key.
struct NoisyLine : Model {
  void prepare(Batch& batch) const override {
    for (std::int64_t i = 0; i < batch.samples(); ++i) {
      batch.at("y")[i] += 0.1 * (batch.key(i).uniform() - 0.5);
    }
  }
  TensorMap forward(const Batch& batch) override { return {{"y", batch.at("x") * slope}}; }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    return {(outputs.at("y") - batch.at("y")).square().sum()};
  }

  at::Tensor slope = register_parameter("slope", at::zeros({1}));
};

/// The last of its 11 batches has one sample. It saves after every fourth.
inline constexpr std::int64_t kWalkLength = 41;

inline TrainerSetup walk_setup(const std::filesystem::path& dir) {
  return {
      .model = std::make_shared<NoisyLine>(),
      .batch_source = std::make_shared<RandomWalk>(kWalkLength),
      .optimizer = std::make_shared<AdamW>(AdamWOptions{.lr = 0.1}),
      .callbacks = {std::make_shared<CheckpointSaver>(CheckpointSaverOptions{.interval = "4ba"}),
                    std::make_shared<MetricsLog>()},
      .run = {.dir = dir, .device = Device::Cpu},
      .train = {.max_duration = "1000ba", .batch_size = 4}};
}

}  // namespace tactus::test
