#pragma once

#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>

#include "tactus/train/model.h"

/// Two networks, and for each turn the loss of the one that learns in it.
class Gan : public tactus::Model {
 public:
  static constexpr std::int64_t kNoise = 8;

  explicit Gan(std::int64_t side)
      : side_(side),
        generator_(register_module("generator", perceptron(kNoise, side * side))),
        discriminator_(register_module("discriminator", perceptron(side * side, 1))) {}

  torch::Tensor generate(const torch::Tensor& noise) {
    return generator_->forward(noise).sigmoid().view({-1, 1, side_, side_});
  }

  // The Trainer freezes the network whose turn it is not, so nothing needs to be detached.
  tactus::TensorMap forward(const tactus::Batch& batch) override {
    const torch::Tensor& real = batch.at("images");
    const torch::Tensor fake = generate(torch::randn({batch.samples(), kNoise}, real.options()));
    tactus::TensorMap logits = {{"fake", judge(fake)}};
    if (batch.turn == "discriminator") logits["real"] = judge(real);
    return logits;
  }

  std::vector<torch::Tensor> loss(const tactus::Batch& batch, tactus::TensorMap& logits) override {
    if (batch.turn == "generator") return {torch::softplus(-logits.at("fake")).sum()};
    return {torch::softplus(-logits.at("real")).sum() + torch::softplus(logits.at("fake")).sum()};
  }

 private:
  static torch::nn::Sequential perceptron(std::int64_t inputs, std::int64_t outputs) {
    using namespace torch::nn;
    const auto leaky = LeakyReLUOptions().negative_slope(0.2);
    return Sequential{Linear(inputs, 128), LeakyReLU(leaky), Linear(128, 128), LeakyReLU(leaky),
                      Linear(128, outputs)};
  }

  // Noise keeps the discriminator from winning at once.
  torch::Tensor judge(const torch::Tensor& images) {
    return discriminator_->forward((images + (0.2 * torch::randn_like(images))).flatten(1));
  }

  std::int64_t side_;
  torch::nn::Sequential generator_;
  torch::nn::Sequential discriminator_;
};
