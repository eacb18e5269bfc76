#pragma once

#include <functional>

#include "ops/cuda/thread_block.h"

namespace tactus::test {

class FiberBlock;

/// One lane of a block, with the primitives that ThreadBlock asks of a GPU's thread.
class FiberThread {
 public:
  using Pair = ops::cuda::Pair;

  FiberThread(FiberBlock& block, int index) : block_(&block), index_(index) {}

  std::int64_t block_index() const;
  int block_size() const;
  int index() const { return index_; }

  Pair shuffle_xor(Pair values, int distance) const;
  void barrier() const;
  /// It begins as NaN in each block.
  template <class Use>
  Pair* shared_memory() const {
    return shared_pairs();
  }

 private:
  Pair* shared_pairs() const;

  FiberBlock* block_;
  int index_;
};

/// Runs `body` for each lane of each block. A warp runs as far ahead of the next as barriers allow,
/// so a missing one gives a wrong result every time. What CUDA leaves undefined throws: a barrier
/// or a shuffle that only some lanes reach, or a block that is no whole number of warps.
void run_grid(std::int64_t blocks, int lanes, const std::function<void(FiberThread)>& body);

}  // namespace tactus::test
