#pragma once

#include "ops/cuda/scalar_math.h"
#include "ops/cuda/tiles.h"

// RMSNorm of each head of the queries and the keys, and then rotary positions. A head's packs
// belong to neighbouring lanes of one warp, so a warp takes several heads and needs no barrier.
namespace tactus::ops::cuda {

/// What both passes know of the heads. Their width is a power of two, from two packs up to a
/// warp's.
struct NormedHeads {
  std::int64_t width;
  /// The columns at which the keys and the values begin.
  std::int64_t first_key, first_value;
  const float *query_weight, *key_weight;
  float epsilon;
  /// [rows, width]: the cosines, then the sines.
  const float* table;

  TACTUS_GPU int lanes() const { return static_cast<int>(width / kPack); }
  TACTUS_GPU bool is_low(std::int64_t column) const { return (column & (width / 2)) == 0; }
  /// The column that this one is turned with.
  TACTUS_GPU std::int64_t partner_of(std::int64_t column) const { return column ^ (width / 2); }
  TACTUS_GPU Pack weights_at(std::int64_t column) const {
    return load(column < first_key ? query_weight : key_weight, column & (width - 1));
  }
  TACTUS_GPU float inverse_root(float squares) const {
    return 1 / square_root((squares / static_cast<float>(width)) + epsilon);
  }
  /// `direction` is 1, or -1 to turn back.
  TACTUS_GPU Pack turned(Pack values, const Pack& partners, std::int64_t row, std::int64_t column,
                         float direction) const {
    const std::int64_t angle = (row * width) + (column & ((width / 2) - 1));
    const Pack cosines = load(table, angle);
    const Pack sines = load(table, angle + (width / 2));
    const float sign = is_low(column) ? -direction : direction;
    for (int i = 0; i < kPack; ++i) {
      values[i] = (values[i] * cosines[i]) + (sign * partners[i] * sines[i]);
    }
    return values;
  }
};

/// `shape` is that of qkv.
template <class T>
struct HeadNormForward {
  Tiles shape;
  NormedHeads heads;
  const T* qkv;
  T* out;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    const Tiles::Tile tile = shape.tile_of(block);
    for (std::int64_t row = tile.band; row < shape.rows; row += shape.bands) {
      const std::int64_t first = row * shape.columns;
      Pack values{};
      tile.with_pack(block, [&](std::int64_t column) { values = load(qkv, first + column); });
      float squares = 0;
      for (const float value : values) squares += value * value;
      const float inverse = heads.inverse_root(block.sum_within(heads.lanes(), {squares, 0}).first);
      tile.with_pack(block, [&](std::int64_t column) {
        if (column < heads.first_value) {
          Pack partners = load(qkv, first + heads.partner_of(column));
          const Pack weights = heads.weights_at(column);
          const Pack of_partners = heads.weights_at(heads.partner_of(column));
          for (int i = 0; i < kPack; ++i) {
            values[i] *= inverse * weights[i];
            partners[i] *= inverse * of_partners[i];
          }
          values = heads.turned(values, partners, row, column, 1);
        }
        store(out, first + column, values);
      });
    }
  }
};

template <class T>
struct HeadNormBackward {
  Tiles shape;
  NormedHeads heads;
  const T *qkv, *grad_out;
  T* grad_qkv;
  /// [bands, first_value]: each head's part of the gradient of its weight. It may be null.
  float* partial;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    const Tiles::Tile tile = shape.tile_of(block);
    Pack of_weight{};
    for (std::int64_t row = tile.band; row < shape.rows; row += shape.bands) {
      const std::int64_t first = row * shape.columns;
      Pack values{};
      Pack gradient{};
      Pack weights{};
      tile.with_pack(block, [&](std::int64_t column) {
        gradient = load(grad_out, first + column);
        if (column >= heads.first_value) return;
        values = load(qkv, first + column);
        weights = heads.weights_at(column);
        const Pack partners = load(grad_out, first + heads.partner_of(column));
        gradient = heads.turned(gradient, partners, row, column, -1);
      });
      Pair sums{};
      for (int i = 0; i < kPack; ++i) {
        sums.first += values[i] * values[i];
        sums.second += gradient[i] * weights[i] * values[i];
      }
      sums = block.sum_within(heads.lanes(), sums);
      const float inverse = heads.inverse_root(sums.first);
      const float mean_product = sums.second * inverse / static_cast<float>(heads.width);
      tile.with_pack(block, [&](std::int64_t column) {
        if (column < heads.first_value) {
          for (int i = 0; i < kPack; ++i) {
            const float normal = values[i] * inverse;
            of_weight[i] += gradient[i] * normal;
            gradient[i] =
                layer_norm_slope(gradient[i] * weights[i], normal, 0, mean_product, inverse);
          }
        }
        store(grad_qkv, first + column, gradient);
      });
    }
    tile.with_pack(block, [&](std::int64_t column) {
      if (column >= heads.first_value) return;
      store(partial, (tile.band * heads.first_value) + column, of_weight);
    });
  }
};

}  // namespace tactus::ops::cuda
