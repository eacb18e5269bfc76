#pragma once

#include <torch/nn/modules/linear.h>

#include "game.h"
#include "tactus/train/model.h"

/// Learns what a board is worth to the player who has just moved, from -1 to 1.
class Player : public tactus::Model {
 public:
  /// [games, 9], on the CPU: the worth of a mark in each cell, or -1 where that is taken.
  torch::Tensor worth_of_moves(const torch::Tensor& boards) {
    const torch::Tensor next = game::successors(boards);
    const torch::Tensor guess = worth(next.to(first_->weight.device())).cpu();
    const torch::Tensor known = game::has_won(next).to(torch::kFloat);
    return torch::where(game::is_over(next), known, guess).masked_fill(boards.ne(0), -1);
  }

  tactus::TensorMap forward(const tactus::Batch& batch) override {
    return {{"worth", worth(batch.at("boards"))}};
  }

  std::vector<torch::Tensor> loss(const tactus::Batch& batch, tactus::TensorMap& outputs) override {
    return {(outputs.at("worth") - batch.at("worth")).square().sum()};
  }

 private:
  torch::Tensor worth(const torch::Tensor& boards) {
    return last_(second_(first_(boards).relu()).relu()).tanh().squeeze(-1);
  }

  torch::nn::Linear first_ = register_module("first", torch::nn::Linear(9, 128));
  torch::nn::Linear second_ = register_module("second", torch::nn::Linear(128, 128));
  torch::nn::Linear last_ = register_module("last", torch::nn::Linear(128, 1));
};
