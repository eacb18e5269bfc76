#pragma once

#include <cstdint>

#include "tactus/ops/nonlinearity.h"

// The plain values that kernels take, shared by every device.
namespace tactus::ops {

/// The constants of the 32-bit hash that decides dropout (two multiply-xorshift rounds).
inline constexpr std::uint32_t kHashStride = 0x9e3779b1;
inline constexpr std::uint32_t kHashFirst = 0x21f0aaad;
inline constexpr std::uint32_t kHashSecond = 0x735a2d97;
/// How many of the hash's top bits are compared with the rate.
inline constexpr int kHashBits = 24;

struct DropoutMask {
  /// One key for each row, or null for no dropout.
  const std::int64_t* keys = nullptr;
  /// An element is dropped if its hash is below this.
  std::int32_t threshold = 0;
  /// What the others are multiplied by.
  float scale = 1;
};

/// Calls `body.operator()<kind>()`, so that each kind gets a kernel of its own.
template <class Body>
void with_constant(Nonlinearity kind, const Body& body) {
  using enum Nonlinearity;
  if (kind == Gelu) body.template operator()<Gelu>();
  if (kind == TanhGelu) body.template operator()<TanhGelu>();
  if (kind == Geglu) body.template operator()<Geglu>();
  if (kind == Swiglu) body.template operator()<Swiglu>();
}

/// One AdamW update of one tensor, with its bias corrections folded in.
struct AdamWFactors {
  float gradient_scale;
  float beta1, one_minus_beta1;
  float beta2, one_minus_beta2;
  float epsilon;
  float decay;                ///< what is left of the weight
  float step_size;            ///< lr / (1 - beta1^t)
  float variance_correction;  ///< 1 / sqrt(1 - beta2^t)
};

}  // namespace tactus::ops
