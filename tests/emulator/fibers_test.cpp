#include "emulator/fibers.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/cuda/layer_norm_kernels.h"
#include "support/workspace.h"

namespace tactus::test {
namespace {

using ops::cuda::ThreadBlock;

// Each reduction has two barriers. This lane walks through one of them, if `removed` is 0 or 1.
struct ThreadWithoutBarrier : FiberThread {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): kernels bind it statically
  void barrier() const {
    if (reached++ % 2 != removed) FiberThread::barrier();
  }

  int removed;
  mutable int reached = 0;
};

// Whether LayerNorm gives a row of 0, 1, 2... its known values. The row takes two whole warps and
// one lane of a third.
bool layer_norm_is_right(int removed_barrier) {
  constexpr int kColumns = 520;
  std::vector<float> x(kColumns);
  std::ranges::generate(x, [next = 0.0F]() mutable { return next++; });
  const std::vector<float> ones(kColumns, 1);
  std::vector<float> out(kColumns);
  float inverse_deviation = 0;
  const ops::cuda::LayerNormForward<float, float> kernel{
      .shape = {1, kColumns, 1, ops::cuda::kWidestTile},
      .x = x.data(),
      .weight = ones.data(),
      .inverse_deviation = &inverse_deviation,
      .out = out.data()};
  run_grid(1, kernel.shape.lanes(), [&](FiberThread thread) {
    kernel(ThreadBlock<ThreadWithoutBarrier>{{thread, removed_barrier}});
  });

  const double mean = (kColumns - 1) / 2.0;
  const double deviation = std::sqrt(((kColumns * kColumns) - 1) / 12.0);
  return std::ranges::equal(x, out, [&](double given, double normalized) {
    return std::abs(normalized - ((given - mean) / deviation)) < 1e-5;
  });
}

}  // namespace

TEST_CASE("a block's sum and maximum reach every lane of every warp") {
  const int lanes = GENERATE(32, 96, 512);
  int right = 0;
  run_grid(2, lanes, [&](FiberThread thread) {
    const ThreadBlock<FiberThread> block{thread};
    const auto [lane_sum, count] = block.sum({static_cast<float>(block.lane()), 1});
    const float largest = block.maximum(static_cast<float>(block.lane() + block.index()));
    right += static_cast<int>(static_cast<int>(lane_sum) == lanes * (lanes - 1) / 2 &&
                              static_cast<int>(count) == lanes &&
                              static_cast<int>(largest) == lanes - 1 + block.index());
  });
  CHECK(right == 2 * lanes);
}

TEST_CASE("the emulator catches a kernel with either barrier removed") {
  CHECK(layer_norm_is_right(-1));
  CHECK_FALSE(layer_norm_is_right(0));
  CHECK_FALSE(layer_norm_is_right(1));
}

TEST_CASE("the emulator refuses what a GPU leaves undefined") {
  const auto sum_below = [](int bound) {
    run_grid(1, 64, [=](FiberThread thread) {
      if (thread.index() < bound) ThreadBlock<FiberThread>{thread}.sum({1, 1});
    });
  };
  CHECK_THROWS_WITH(sum_below(40), ContainsSubstring("only some lanes"));
  CHECK_THROWS_WITH(sum_below(32), ContainsSubstring("only some warps"));
  CHECK_THROWS_WITH(run_grid(1, 48, [](FiberThread) {}), ContainsSubstring("whole warps"));

  const std::vector<float> values(16);
  CHECK_THROWS_WITH(run_grid(1, 32, [&](FiberThread) { ops::cuda::load(values.data(), 1); }),
                    "misaligned address");
}

}  // namespace tactus::test
