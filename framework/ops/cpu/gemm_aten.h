#pragma once

#include <hwy/targets.h>

#include <algorithm>

#include "ops/cpu/gemm.h"

namespace tactus::ops::cpu {

/// gemm() through LibTorch's BLAS, which is usually MKL.
void aten_gemm(const Matrix& a, const Matrix& b, const Matrix& c, Output output, float scale);

inline bool has_avx512() {
  static const bool has_it = (hwy::SupportedTargets() & HWY_AVX3) != 0;
  return has_it;
}

/// oneDNN is the default, because MKL leaves AVX-512 unused on AMD's processors. With Intel's
/// AVX-512, MKL is about 10% faster unless a side is short. With AVX2, oneDNN runs the gradient of
/// narrow weights, whose depth is the batch's tokens, at as little as half of MKL's rate.
inline bool aten_is_faster(const Matrix& a, const Matrix& c) {
  constexpr std::int64_t kShortSide = 128;
  constexpr std::int64_t kLeastDepth = 512;
  constexpr std::int64_t kMostWidth = 512;
  const std::int64_t width = std::min(c.rows, c.columns);
  if (has_avx512()) return __builtin_cpu_is("intel") && std::min(width, a.columns) > kShortSide;
  return a.transposed && a.columns >= kLeastDepth && width <= kMostWidth;
}

}  // namespace tactus::ops::cpu
