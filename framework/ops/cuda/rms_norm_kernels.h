#pragma once

#include "ops/cuda/scalar_math.h"
#include "ops/cuda/tiles.h"

// As for LayerNorm, a tile is a whole row. X is the type of the products before and after; the
// residual stream is in fp32.
namespace tactus::ops::cuda {

template <class X>
struct RmsNormForward {
  Tiles shape;
  const X* x;
  /// It may be null.
  const float* residual;
  const float* weight;
  float epsilon;
  float *sum, *inverse_root;
  X* out;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    const Tiles::Tile tile = shape.tile_of(block);
    const std::int64_t first = tile.band * shape.columns;
    Pack values;
    float squares = 0;
    tile.with_pack(block, [&](std::int64_t column) {
      values = plus(load(x, first + column), load(residual, first + column));
      store(sum, first + column, values);
      for (const float value : values) squares += value * value;
    });
    const float mean_square = block.sum({squares, 0}).first / static_cast<float>(shape.columns);
    const float inverse = 1 / square_root(mean_square + epsilon);
    if (block.lane() == 0) inverse_root[tile.band] = inverse;
    tile.with_pack(block, [&](std::int64_t column) {
      const Pack weights = load(weight, column);
      for (int i = 0; i < kPack; ++i) values[i] *= inverse * weights[i];
      store(out, first + column, values);
    });
  }
};

template <class X>
struct RmsNormBackward {
  Tiles shape;
  /// Either may be null.
  const X* grad_out;
  const float* grad_sum;
  const float *sum, *inverse_root, *weight;
  X* grad_x;
  /// It may be null.
  float* grad_residual;
  /// [bands, columns]: the gradient of the weight. It may be null.
  float* partial;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    const Tiles::Tile tile = shape.tile_of(block);
    Pack of_weight{};
    for (std::int64_t row = tile.band; row < shape.rows; row += shape.bands) {
      const std::int64_t first = row * shape.columns;
      const float inverse = inverse_root[row];
      Pack scaled;
      Pack normal;
      float products = 0;
      tile.with_pack(block, [&](std::int64_t column) {
        normal = load(sum, first + column);
        const Pack gradient = load(grad_out, first + column);
        const Pack weights = load(weight, column);
        for (int i = 0; i < kPack; ++i) {
          normal[i] *= inverse;
          of_weight[i] += gradient[i] * normal[i];
          scaled[i] = gradient[i] * weights[i];
          products += scaled[i] * normal[i];
        }
      });
      const float mean_product = block.sum({products, 0}).first / static_cast<float>(shape.columns);
      tile.with_pack(block, [&](std::int64_t column) {
        Pack slopes = load(grad_sum, first + column);
        for (int i = 0; i < kPack; ++i) {
          slopes[i] += layer_norm_slope(scaled[i], normal[i], 0, mean_product, inverse);
        }
        store(grad_x, first + column, slopes);
        store(grad_residual, first + column, slopes);
      });
    }
    tile.with_pack(block, [&](std::int64_t column) {
      store(partial, (tile.band * shape.columns) + column, of_weight);
    });
  }
};

}  // namespace tactus::ops::cuda
