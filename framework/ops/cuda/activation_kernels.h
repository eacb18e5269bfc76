#pragma once

#include "ops/cuda/scalar_math.h"
#include "ops/cuda/tiles.h"

// `shape` is the output's. If gated, x and the bias are twice as wide: the gates, then the factors.
namespace tactus::ops::cuda {

template <class T, Nonlinearity kKind>
struct ActivationForward {
  static constexpr bool kGated = is_gated(kKind);

  Tiles shape;
  const T* x;
  const float* bias;
  T* out;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    const Tiles::Tile tile = shape.tile_of(block);
    const std::int64_t half = shape.columns;
    tile.with_pack(block, [&](std::int64_t column) {
      const Pack gate_bias = load(bias, column);
      const Pack factor_bias = kGated ? load(bias, half + column) : Pack{};
      for (std::int64_t row = tile.band; row < shape.rows; row += shape.bands) {
        const std::int64_t at = (row * (kGated ? 2 * half : half)) + column;
        Pack values = plus(load(x, at), gate_bias);
        const Pack factors = kGated ? plus(load(x, at + half), factor_bias) : Pack{};
        for (int i = 0; i < kPack; ++i) {
          values[i] = activation<kKind>(values[i]) * (kGated ? factors[i] : 1);
        }
        store(out, (row * half) + column, values);
      }
    });
  }
};

template <class T, Nonlinearity kKind>
struct ActivationBackward {
  static constexpr bool kGated = is_gated(kKind);

  Tiles shape;
  const T* x;
  const float* bias;
  const T* grad_out;
  T* grad_x;
  /// [bands, the width of x]: the gradient of the bias. It may be null.
  float* partial;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    const Tiles::Tile tile = shape.tile_of(block);
    const std::int64_t half = shape.columns;
    const std::int64_t width = kGated ? 2 * half : half;
    tile.with_pack(block, [&](std::int64_t column) {
      const Pack gate_bias = load(bias, column);
      const Pack factor_bias = kGated ? load(bias, half + column) : Pack{};
      Pack gate_sums{};
      Pack factor_sums{};  // NOLINT(misc-const-correctness): only if not gated
      for (std::int64_t row = tile.band; row < shape.rows; row += shape.bands) {
        const std::int64_t at = (row * width) + column;
        const Pack gradient = load(grad_out, (row * half) + column);
        Pack gates = plus(load(x, at), gate_bias);
        if constexpr (kGated) {
          Pack factors = plus(load(x, at + half), factor_bias);
          for (int i = 0; i < kPack; ++i) {
            const GateAndValue both = gated_gradients<kKind>(gates[i], factors[i], gradient[i]);
            gates[i] = both.gate;
            factors[i] = both.value;
          }
          store(grad_x, at + half, factors);
          factor_sums = plus(factor_sums, factors);
        } else {
          for (int i = 0; i < kPack; ++i) {
            gates[i] = gradient[i] * activation_slope<kKind>(gates[i]);
          }
        }
        store(grad_x, at, gates);
        gate_sums = plus(gate_sums, gates);
      }
      store(partial, (tile.band * width) + column, gate_sums);
      if constexpr (kGated) store(partial, (tile.band * width) + half + column, factor_sums);
    });
  }
};

}  // namespace tactus::ops::cuda
