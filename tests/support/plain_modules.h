#pragma once

#include <ATen/ATen.h>
#include <torch/nn/modules/batchnorm.h>

#include "tactus/optim/sgd.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"
#include "tactus/train/trainer.h"

// A model that uses LibTorch's own norms and dropout, as most users' do.
namespace tactus::test {

struct SmallPictures : Dataset {
  std::int64_t size() const override { return 20; }
  Batch load(std::span<const std::int64_t> indices) const override {
    const at::Tensor all = at::arange(20 * 32, at::kFloat).square().sin().view({20, 2, 4, 4});
    const at::Tensor index = at::tensor(at::IntArrayRef(indices.data(), indices.size()));
    const at::Tensor x = all.index_select(0, index);
    return {.per_sample = {{"x", x + 3}, {"y", x.mean({1, 2, 3})}, {"index", index}}};
  }
};

struct NormedNetwork : Model {
  explicit NormedNetwork(bool has_batch_norm) {
    if (!has_batch_norm) return;
    spatial = register_module("spatial", torch::nn::BatchNorm2d(3));
    flat = register_module("flat", torch::nn::BatchNorm1d(5));
  }

  TensorMap forward(const Batch& batch) override {
    at::Tensor x = batch.at("x");
    x = at::conv2d(x + at::instance_norm(x, {}, {}, {}, {}, true, 0.1, 0.1, false), filters);
    if (spatial) x = spatial(x);
    x = at::feature_dropout(x.tanh(), 0.2, is_training());
    // With the samples second, as LibTorch's recurrent layers have them.
    x = at::dropout(x.flatten(2).permute({2, 0, 1}), 0.2, is_training()).transpose(0, 1);
    x = at::alpha_dropout(x.flatten(1), 0.1, is_training()).mm(mixer);
    if (flat) x = flat(x);
    x = at::dropout(x.tanh(), 0.2, is_training());
    return {{"y", x.sum(1)}, {"embeddings", x}};
  }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    return {(outputs.at("y") - batch.at("y")).square().sum()};
  }

  at::Tensor filters = register_parameter("filters", at::arange(6.0).cos().view({3, 2, 1, 1}));
  at::Tensor mixer =
      register_parameter("mixer", at::arange(240.0).square().cos().view({48, 5}) / 8);
  torch::nn::BatchNorm2d spatial = nullptr;
  torch::nn::BatchNorm1d flat = nullptr;
};

struct ContrastingNetwork : NormedNetwork, ContrastsSamples {
  using NormedNetwork::NormedNetwork;
  at::Tensor sample_losses(const at::Tensor& embeddings) const override {
    return embeddings.mm(embeddings.t()).logsumexp(1);
  }
  std::vector<at::Tensor> loss(const Batch& /*batch*/, TensorMap& outputs) override {
    return {sample_losses(outputs.at("embeddings")).sum()};
  }
};

/// Only the first five samples have a loss, and a microbatch without any gives a constant.
struct ChoosyNetwork : NormedNetwork {
  using NormedNetwork::NormedNetwork;
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    const at::Tensor counts = batch.at("index").lt(5);
    if (!counts.any().item<bool>()) return {at::zeros({})};
    return {(outputs.at("y") * counts).square().sum()};
  }
};

/// Its epochs have batches of 9, 9 and 2 samples.
inline TrainerSetup plain_setup(std::shared_ptr<Model> model) {
  return {.model = std::move(model),
          .train_data = std::make_shared<SmallPictures>(),
          .optimizer = std::make_shared<Sgd>(SgdOptions{.lr = 0.01}),
          .run = {.device = Device::Cpu},
          .train = {.max_duration = "2ep", .batch_size = 9}};
}

}  // namespace tactus::test
