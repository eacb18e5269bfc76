#pragma once

#include <torch/types.h>

// Noughts and crosses, for many games at once. A board is a row of nine cells: 1 for a mark of the
// player that it is seen by, -1 for the other's, and 0 where it is empty.
namespace game {

inline torch::Tensor has_won(const torch::Tensor& boards) {
  const torch::Tensor lines = torch::tensor(
      {{0, 1, 2}, {3, 4, 5}, {6, 7, 8}, {0, 3, 6}, {1, 4, 7}, {2, 5, 8}, {0, 4, 8}, {2, 4, 6}});
  return boards.index({"...", lines}).sum(-1).eq(3).any(-1);
}

inline torch::Tensor is_over(const torch::Tensor& boards) {
  return has_won(boards) | boards.ne(0).all(-1);
}

/// [games, 9, 9]: each board after a mark in each cell, whether or not that is free.
inline torch::Tensor successors(const torch::Tensor& boards) {
  return boards.unsqueeze(1) + torch::eye(9);
}

/// Marks the free cell with the highest score.
inline torch::Tensor after_best(const torch::Tensor& boards, const torch::Tensor& scores) {
  return boards + torch::one_hot(scores.masked_fill(boards.ne(0), -2).argmax(1), 9);
}

/// The boards of the games that go on, as the other player sees them.
inline torch::Tensor handed_over(const torch::Tensor& boards) {
  return -boards.index({~is_over(boards)});
}

/// Turns all boards by the same random number of right angles.
inline torch::Tensor randomly_turned(const torch::Tensor& boards) {
  const auto angles = torch::randint(4, {}).item<std::int64_t>();
  return boards.view({-1, 3, 3}).rot90(angles, {1, 2}).flatten(1);
}

}  // namespace game
