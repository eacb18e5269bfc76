#include "ops/cpu/weights.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <new>
#include <type_traits>

#include "ops/cpu/gemm_aten.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/weights.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vectors' alignment

// With as many rows of x, their sums and operands just fit in the vector registers.
constexpr int kStreams = 4;
constexpr int kRowsAtOnce = kLanes >= 16 ? 4 : 2;

// The dot products of kRows rows of x with kOutputs stored rows of weights, `gap` rows apart. Each
// is summed in the same order whatever its neighbours, so no row's result depends on the others.
template <int kRows, int kOutputs, class Weight>
void add_dots(const Matrix& x, const Weight* weights, std::int64_t gap, const Matrix& out) {
  Floats sums[kRows][kOutputs];
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kOutputs; ++i) sums[i / kOutputs][i % kOutputs] = floats(0);
  for_columns(x.columns, [&](auto at) {
#pragma GCC unroll 4
    for (int j = 0; j < kOutputs; ++j) {
      const Floats weight = at.load(weights + (j * gap * x.columns));
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) {
        sums[i][j] = multiply_add(at.load(x.row(i)), weight, sums[i][j]);
      }
    }
  });
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kOutputs; ++i) {
    out.row(i / kOutputs)[i % kOutputs * gap] += sum_of(sums[i / kOutputs][i % kOutputs]);
  }
}

template <int kOutputs, class Weight>
void add_outputs(const Matrix& x, const Weight* weights, std::int64_t gap, const Matrix& out) {
  for (std::int64_t i = 0; i < x.rows;) {
    const bool is_whole = i + kRowsAtOnce <= x.rows;
    (is_whole ? add_dots<kRowsAtOnce, kOutputs, Weight>
              : add_dots<1, kOutputs, Weight>)({x.row(i), 0, x.columns, x.stride}, weights, gap,
                                               {out.row(i), 0, 0, out.stride});
    i += is_whole ? kRowsAtOnce : 1;
  }
}

// Memory delivers a few long streams faster than it does neighbouring rows in turns.
template <class Weight>
void add_range(const Matrix& x, const Weight* weights, const Matrix& out, Range outputs) {
  const std::int64_t gap = (outputs.end - outputs.begin) / kStreams;
  for (std::int64_t at = outputs.begin; at < outputs.begin + gap; ++at) {
    add_outputs<kStreams>(x, weights + (at * x.columns), gap, out.slice(at, 0));
  }
  for (std::int64_t at = outputs.begin + (kStreams * gap); at < outputs.end; ++at) {
    add_outputs<1>(x, weights + (at * x.columns), 0, out.slice(at, 0));
  }
}

void add_few_rows(const Matrix& x, const MixedMatrix& weights, const Matrix& out, Range outputs) {
  if (weights.data.is_bf16) {
    add_range(x, static_cast<const hwy::bfloat16_t*>(weights.data.address), out, outputs);
  } else {
    add_range(x, static_cast<const float*>(weights.data.address), out, outputs);
  }
}

// A perfect shuffle of the rows, repeated for each bit of their number.
HWY_INLINE void transpose_square(Floats (&rows)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int done = 1; done < kLanes; done *= 2) {
    Floats shuffled[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveWholeLower(FloatTag(), rows[i], rows[i + (kLanes / 2)]);
      shuffled[(2 * i) + 1] = hn::InterleaveWholeUpper(FloatTag(), rows[i], rows[i + (kLanes / 2)]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) rows[i] = shuffled[i];
  }
#endif
}

// Stored rows become columns of `out`, whose rows have room for whole vectors.
template <class Weight>
void transpose_rows(const Weight* stored, std::int64_t stride, const Matrix& out, Range rows) {
  for (std::int64_t first = rows.begin; first < rows.end; first += kLanes) {
    for_columns(out.rows, [&](auto at) {
      Floats square[kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        square[i] = at.load(stored + (std::min(first + i, rows.end - 1) * stride));
      }
      transpose_square(square);
#pragma GCC unroll 16
      for (std::size_t i = 0; i < kLanes; ++i) {
        if (i < at.count) hn::Store(square[i], FloatTag(), out.row(at.first + i) + first);
      }
    });
  }
}

// For more rows, a vector holds one column of several rows of x, and each weight is broadcast. So
// only x is rearranged, which is small, where a BLAS would copy all weights for each product.
constexpr std::int64_t kPanelRows = 2 * kLanes;
// With a panel's two vectors, their sums fill 12 of AVX2's 16 registers.
constexpr int kTileOutputs = 6;
// Whole tiles, and whole vectors.
constexpr std::int64_t kBlockOutputs = 48;

// Stored rows of weights, and a share of those that are needed next.
struct WeightTile {
  const float* rows[kTileOutputs];
  const char* ahead;
  /// The bytes to prefetch for every two columns.
  std::int64_t step;
};

// `sums` gets a row for each output, with a column for each row of the panel.
template <int kVectors>
HWY_NOINLINE void multiply_tile(const float* panel, std::int64_t depth, const WeightTile& tile,
                                const Matrix& sums) {
  Floats totals[kTileOutputs][kVectors];
#pragma GCC unroll 12
  for (int i = 0; i < kTileOutputs * kVectors; ++i) totals[i / kVectors][i % kVectors] = floats(0);
  const auto add_column = [&](std::int64_t column) HWY_ATTR {
    Floats x[kVectors];
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      x[v] = hn::Load(FloatTag(), panel + (column * kPanelRows) + (v * kLanes));
    }
#pragma GCC unroll 6
    for (int j = 0; j < kTileOutputs; ++j) {
      const Floats weight = floats(tile.rows[j][column]);
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) totals[j][v] = multiply_add(x[v], weight, totals[j][v]);
    }
  };
  const char* ahead = tile.ahead;
  for (std::int64_t column = 0; column + 1 < depth; column += 2, ahead += tile.step) {
    hwy::Prefetch(ahead);
    add_column(column);
    add_column(column + 1);
  }
  if (depth % 2 != 0) add_column(depth - 1);
#pragma GCC unroll 12
  for (int i = 0; i < kTileOutputs * kVectors; ++i) {
    hn::Store(totals[i / kVectors][i % kVectors], FloatTag(),
              sums.row(i / kVectors) + (i % kVectors * kLanes));
  }
}

// Beyond the last output, that comes again. Rows in bf16 are widened into `scratch`.
template <class Weight>
WeightTile tile_at(const Weight* stored, const MixedMatrix& weights, std::int64_t first,
                   [[maybe_unused]] float* scratch) {
  const auto row = [&](std::int64_t output) {
    return stored + (std::min(output, weights.columns - 1) * weights.stride);
  };
  WeightTile tile{};
  for (int j = 0; j < kTileOutputs; ++j) {
    const Weight* const own = row(first + j);
    if constexpr (std::is_same_v<Weight, float>) {
      tile.rows[j] = own;
    } else {
      float* const wide = scratch + (j * weights.rows);
      for_columns(weights.rows, [&](auto at) { at.store(at.load(own), wide); });
      tile.rows[j] = wide;
    }
  }
  tile.ahead = reinterpret_cast<const char*>(row(first + kTileOutputs));
  return tile;
}

// `out` gets the transpose of `sums`.
void write_block(const Matrix& sums, const Matrix& out, Output output) {
  for (std::int64_t first = 0; first < out.rows; first += kLanes) {
    for_columns(out.columns, [&](auto at) {
      Floats square[kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        square[i] = hn::Load(FloatTag(), sums.row(at.first + i) + first);
      }
      transpose_square(square);
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        if (first + i >= out.rows) break;
        float* const row = out.row(first + i);
        at.store(output == Output::Accumulate ? at.load(row) + square[i] : square[i], row);
      }
    });
  }
}

template <class Weight>
void multiply_panels(const Matrix& x, const MixedMatrix& weights, const Matrix& out, Output output,
                     Range outputs) {
  const std::int64_t depth = x.columns;
  const std::int64_t panels = hwy::DivCeil(x.rows, kPanelRows);
  const std::int64_t width = panels * kPanelRows;
  const auto storage =
      hwy::AllocateAligned<float>(((depth + kBlockOutputs) * width) + (kTileOutputs * depth));
  if (!storage) throw std::bad_alloc();
  const Matrix sums{storage.get() + (depth * width), kBlockOutputs, width};
  std::fill_n(sums.data, kBlockOutputs * width, 0.0F);
  const auto panel_at = [&](std::int64_t row) { return storage.get() + (row * depth); };
  for (std::int64_t row = 0; row < x.rows; row += kPanelRows) {
    transpose_rows(x.row(row), x.stride, {panel_at(row), depth, kPanelRows},
                   {0, std::min(kPanelRows, x.rows - row)});
  }

  for (std::int64_t block = outputs.begin; block < outputs.end; block += kBlockOutputs) {
    const std::int64_t count = std::min(kBlockOutputs, outputs.end - block);
    for (std::int64_t first = 0; first < count; first += kTileOutputs) {
      WeightTile tile = tile_at(static_cast<const Weight*>(weights.data.address), weights,
                                block + first, sums.row(kBlockOutputs));
      tile.step = hwy::DivCeil(2 * kTileOutputs * std::int64_t{sizeof(Weight)}, panels);
      for (std::int64_t row = 0; row < x.rows; row += kPanelRows) {
        (x.rows - row > kLanes
             ? multiply_tile<2>
             : multiply_tile<1>)(panel_at(row), depth, tile,
                                 {sums.row(first) + row, kTileOutputs, kPanelRows, width});
        tile.ahead += tile.step * (depth / 2);
      }
    }
    write_block(sums, out.slice(block, count), output);
  }
}

void multiply_some_rows(const Matrix& x, const MixedMatrix& weights, const Matrix& out,
                        Output output, Range outputs) {
  (weights.data.is_bf16 ? multiply_panels<hwy::bfloat16_t>
                        : multiply_panels<float>)(x, weights, out, output, outputs);
}

// NOLINTEND(modernize-avoid-c-arrays)

void unpack_rows(const MixedMatrix& weights, const Matrix& out, Range stored_rows) {
  const auto* const narrow = static_cast<const hwy::bfloat16_t*>(weights.data.address);
  if (!weights.data.is_bf16) {
    transpose_rows(static_cast<const float*>(weights.data.address), weights.stride, out,
                   stored_rows);
  } else if (weights.transposed) {
    transpose_rows(narrow, weights.stride, out, stored_rows);
  } else {
    for (std::int64_t i = stored_rows.begin; i < stored_rows.end; ++i) {
      for_columns(out.columns,
                  [&](auto at) { at.store(at.load(narrow + (i * weights.stride)), out.row(i)); });
    }
  }
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {
namespace {

HWY_EXPORT(add_few_rows);
HWY_EXPORT(multiply_some_rows);
HWY_EXPORT(unpack_rows);

// From here on, what oneDNN gains from a factor that is not transposed pays for the copy.
constexpr std::int64_t kManyRows = 96;
constexpr std::int64_t kWidestVector = 16;

// With fewer rows a panel is mostly empty, and with more a BLAS's copy of the weights is no burden.
// Neither is it for a small matrix.
bool suits_panels(const Matrix& x, const MixedMatrix& weights) {
  constexpr std::int64_t kLeastSide = 128;
  constexpr std::int64_t kFewestRows = 8;
  constexpr std::int64_t kMostRows = 128;
  if (!weights.transposed || x.transposed || weights.columns < kLeastSide) return false;
  if (x.rows <= kFewRows) return x.rows >= kFewestRows && !has_avx512();
  return weights.rows >= kLeastSide && x.rows <= (has_avx512() ? kManyRows - 1 : kMostRows);
}

}  // namespace

PlainCopy::PlainCopy(const MixedMatrix& weights) {
  // An odd number of cache lines, so that a column does not crowd into a few sets of the cache.
  const std::int64_t stride = (hwy::DivCeil(weights.columns, kWidestVector) | 1) * kWidestVector;
  storage_ = hwy::AllocateAligned<float>(std::max<std::int64_t>(1, weights.rows * stride));
  if (!storage_) throw std::bad_alloc();
  matrix_ = {storage_.get(), weights.rows, weights.columns, stride};
  const std::int64_t stored = weights.transposed ? weights.columns : weights.rows;
  parallel_for(hwy::DivCeil(stored, kWidestVector), 4, [&](Range bands) {
    HWY_DYNAMIC_DISPATCH(unpack_rows)
    (weights, matrix_, {bands.begin * kWidestVector, std::min(stored, bands.end * kWidestVector)});
  });
}

void times_weights(const Matrix& x, const MixedMatrix& weights, const Matrix& out, Output output) {
  if (suits_panels(x, weights)) {
    parallel_for(out.columns, kRowGrain, [&](Range outputs) {
      HWY_DYNAMIC_DISPATCH(multiply_some_rows)(x, weights, out, output, outputs);
    });
  } else if (weights.transposed && x.rows <= kFewRows) {
    for (std::int64_t i = 0; output == Output::Overwrite && i < out.rows; ++i) {
      std::fill_n(out.row(i), out.columns, 0.0F);
    }
    parallel_for(out.columns, kRowGrain, [&](Range outputs) {
      HWY_DYNAMIC_DISPATCH(add_few_rows)(x, weights, out, outputs);
    });
  } else if (weights.data.is_bf16 ||
             (weights.transposed && x.rows >= kManyRows && !aten_is_faster(x, out))) {
    gemm(x, PlainCopy(weights).matrix(), out, output);
  } else {
    gemm(x, as_fp32(weights), out, output);
  }
}

}  // namespace tactus::ops::cpu
#endif
