#pragma once

#include "ops/cuda/scalar_math.h"
#include "ops/cuda/tiles.h"
#include "tactus/core/random.h"

namespace tactus::ops::cuda {

/// Each row's key at one site, from the row's own key.
struct SiteKeys {
  struct Shape {
    std::int64_t rows;

    constexpr std::int64_t blocks() const { return divide_up(rows, lanes()); }
    static constexpr int lanes() { return 256; }
  } shape;
  const std::int64_t* rows;
  std::uint64_t site;
  std::int64_t* out;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    for (int i = block.lane(); i < Shape::lanes(); i += block.lanes()) {
      const std::int64_t row = (block.index() * Shape::lanes()) + i;
      if (row >= shape.rows) return;
      out[row] =
          static_cast<std::int64_t>(RandomKey(static_cast<std::uint64_t>(rows[row]))[site].bits());
    }
  }
};

template <class T>
struct DropoutKernel {
  Tiles shape;
  const T* x;
  T* out;
  DropoutMask mask;

  template <class Block>
  TACTUS_GPU void operator()(const Block& block) const {
    const Tiles::Tile tile = shape.tile_of(block);
    tile.with_pack(block, [&](std::int64_t column) {
      for (std::int64_t row = tile.band; row < shape.rows; row += shape.bands) {
        const std::int64_t at = (row * shape.columns) + column;
        store(out, at, dropped(load(x, at), mask, row, column));
      }
    });
  }
};

}  // namespace tactus::ops::cuda
