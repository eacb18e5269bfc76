#pragma once

#include "ops/cuda/tiles.h"

namespace tactus::ops::cuda {

/// `shape` is that of qkv. Half a head is a whole number of packs.
template <class T>
struct RotaryKernel {
  Tiles shape;
  const T* qkv;
  /// [rows, 2 × half]: the cosines, then the sines.
  const float* table;
  std::int64_t half;
  /// Those of the queries and the keys.
  std::int64_t turned_columns;
  /// 1, or -1 to turn back.
  float direction;
  T* out;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    const Tiles::Tile tile = shape.tile_of(block);
    tile.with_pack(block, [&](std::int64_t column) {
      const bool is_turned = column < turned_columns;
      const bool is_low = column % (2 * half) < half;
      const std::int64_t angle = column % half;
      const float sign = is_low ? -direction : direction;
      for (std::int64_t row = tile.band; row < shape.rows; row += shape.bands) {
        const std::int64_t at = (row * shape.columns) + column;
        Pack values = load(qkv, at);
        if (is_turned) {
          const Pack partners = load(qkv, is_low ? at + half : at - half);
          const Pack cosines = load(table, (row * 2 * half) + angle);
          const Pack sines = load(table, (row * 2 * half) + half + angle);
          for (int i = 0; i < kPack; ++i) {
            values[i] = (values[i] * cosines[i]) + (sign * partners[i] * sines[i]);
          }
        }
        store(out, at, values);
      }
    });
  }
};

}  // namespace tactus::ops::cuda
