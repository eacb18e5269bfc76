#include "ops/cpu/weights.h"

#include <algorithm>
#include <new>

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
HWY_EXPORT(unpack_rows);

// From here on, what oneDNN gains from a factor that is not transposed pays for the copy.
constexpr std::int64_t kManyRows = 96;
constexpr std::int64_t kWidestVector = 16;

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
  if (weights.transposed && x.rows <= kFewRows) {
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
