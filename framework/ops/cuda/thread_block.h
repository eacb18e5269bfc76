#pragma once

#include <cmath>

#include "ops/cuda/arrays.h"

namespace tactus::ops::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kMostLanes = 512;
inline constexpr int kMostWarps = kMostLanes / kWarp;

struct Pair {
  float first;
  float second;
};

/// One lane's view of its block. Every lane of the block must reach each sum and maximum.
///
/// `Thread` supplies the hardware's primitives: CUDA's in launch.cu, and fibers in the tests, so
/// that the tests run these very shuffles and barriers.
template <class Thread>
struct ThreadBlock {
  Thread thread;

  TACTUS_GPU std::int64_t index() const { return thread.block_index(); }
  TACTUS_GPU int lane() const { return thread.index(); }
  TACTUS_GPU int lanes() const { return thread.block_size(); }

  TACTUS_GPU Pair sum(Pair values) const {
    return reduce(values, [](float a, float b) { return a + b; });
  }
  TACTUS_GPU float maximum(float value) const {
    return reduce({value, value}, [](float a, float b) { return fmaxf(a, b); }).first;
  }

  /// Over each `group` of neighbouring lanes, which is a power of two and at most a warp.
  TACTUS_GPU Pair sum_within(int group, Pair values) const {
    for (int distance = group / 2; distance > 0; distance /= 2) {
      const Pair others = thread.shuffle_xor(values, distance);
      values = {values.first + others.first, values.second + others.second};
    }
    return values;
  }

  template <class Combine>
  TACTUS_GPU Pair reduce(Pair values, const Combine& combine) const {
    Pair* const of_warps = thread.template shared_memory<Combine>();
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      const Pair others = thread.shuffle_xor(values, distance);
      values = {combine(values.first, others.first), combine(values.second, others.second)};
    }
    if (lane() % kWarp == 0) of_warps[lane() / kWarp] = values;
    thread.barrier();
    values = of_warps[0];
    TACTUS_NO_UNROLL
    for (int warp = 1; warp < lanes() / kWarp; ++warp) {
      values = {combine(values.first, of_warps[warp].first),
                combine(values.second, of_warps[warp].second)};
    }
    thread.barrier();  // before the next call writes
    return values;
  }
};

}  // namespace tactus::ops::cuda
