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

enum class UpdateRule : std::uint8_t { Adam, Momentum, Nesterov, Plain };

/// One update of one tensor, with Adam's bias corrections folded in. A Scalar is a float, or a
/// tensor where only a device knows it.
template <class Scalar>
struct UpdateFactors {
  Scalar gradient_scale;
  float beta1, one_minus_beta1;  ///< beta1 is also SGD's momentum
  float beta2, one_minus_beta2;
  float epsilon;
  float decay;                 ///< what is left of the weight
  Scalar step_size;            ///< lr / (1 - beta1^t)
  Scalar variance_correction;  ///< 1 / sqrt(1 - beta2^t)
  float coupled_decay = 0;     ///< this × the weight is added to the gradient
  UpdateRule rule = UpdateRule::Adam;
};

/// Some rows of a contiguous tensor that is a part of a whole one. Distances are in elements.
struct Box {
  std::int64_t rows;
  std::int64_t columns;
  /// Where it begins in the part, and how far apart its rows are there.
  std::int64_t offset = 0;
  std::int64_t stride = columns;
  /// The same in the whole.
  std::int64_t place = 0;
  std::int64_t place_stride = columns;
};

/// The tensors of one update, each of which is rounded with random bits of its own.
enum class Updated : std::uint8_t { Weight, Mean, Variance };

}  // namespace tactus::ops
