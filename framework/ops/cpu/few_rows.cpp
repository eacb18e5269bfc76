// Products of a few rows with a large weight, as generation has them.
#include <hwy/cache_control.h>

#include <algorithm>

#include "tactus/ops/cpu/kernels.h"
#include "tactus/ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tactus/ops/cpu/few_rows.cpp"
#include <hwy/foreach_target.h>

#include "tactus/ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

// With as many rows of x, their sums and operands just fit in the vector registers.
constexpr int kOutputsAtOnce = 4;
constexpr int kRowsAtOnce = kLanes >= 16 ? 4 : 2;

template <class At>
HWY_INLINE Floats load_weights(const At& at, const float* row) {
  return at.load(row);
}

template <bool kPartial>
HWY_INLINE Floats load_weights(const Columns<kPartial>& at, const hwy::bfloat16_t* row) {
  const hn::Rebind<hwy::bfloat16_t, FloatTag> tag;
  return hn::PromoteTo(FloatTag(), kPartial ? hn::LoadN(tag, row + at.first, at.count)
                                            : hn::LoadU(tag, row + at.first));
}

// The dot products of kRows rows of x with kOutputs rows of weights. Each is summed in the same
// order whatever its neighbours, so a row's result does not depend on the other rows.
template <int kRows, int kOutputs, class Weight>
void add_block(const Matrix& x, const Weight* weights, const Matrix& out) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): std::array would drop the vectors' alignment
  Floats sums[kRows][kOutputs];
  for (auto& of_row : sums) std::ranges::fill(of_row, floats(0));
  for_columns(x.columns, [&](auto at) {
#pragma GCC unroll 4
    for (int j = 0; j < kOutputs; ++j) {
      const Weight* const row = weights + (j * x.columns);
      // Rows are too short for the processor to see that they form one stream.
      hwy::Prefetch(row + (kOutputs * x.columns) + at.first);
      const Floats weight = load_weights(at, row);
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i)
        sums[i][j] = multiply_add(at.load(x.row(i)), weight, sums[i][j]);
    }
  });
#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kOutputs; ++j) out.row(i)[j] += sum_of(sums[i][j]);
  }
}

template <int kOutputs, class Weight>
void add_outputs(const Matrix& x, const Weight* weights, const Matrix& out, std::int64_t first) {
  for (std::int64_t i = 0; i < x.rows;) {
    const bool is_whole = i + kRowsAtOnce <= x.rows;
    (is_whole ? add_block<kRowsAtOnce, kOutputs, Weight>
              : add_block<1, kOutputs, Weight>)({x.row(i), 0, x.columns, x.stride},
                                                weights + (first * x.columns),
                                                {out.row(i) + first, 0, 0, out.stride});
    i += is_whole ? kRowsAtOnce : 1;
  }
}

template <class Weight>
void add_typed(const Matrix& x, const Weight* weights, const Matrix& out, Range outputs) {
  std::int64_t first = outputs.begin;
  for (; first + kOutputsAtOnce <= outputs.end; first += kOutputsAtOnce)
    add_outputs<kOutputsAtOnce>(x, weights, out, first);
  for (; first < outputs.end; ++first) add_outputs<1>(x, weights, out, first);
}

void add_range(const Matrix& x, WeightRows weight, const Matrix& out, Range outputs) {
  if (weight.is_bf16) {
    add_typed(x, static_cast<const hwy::bfloat16_t*>(weight.data), out, outputs);
  } else {
    add_typed(x, static_cast<const float*>(weight.data), out, outputs);
  }
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(add_range);

void add_few_rows_product(const Matrix& x, WeightRows weight, const Matrix& out) {
  parallel_for(out.columns, kRowGrain,
               [&](Range outputs) { HWY_DYNAMIC_DISPATCH(add_range)(x, weight, out, outputs); });
}

}  // namespace tactus::ops::cpu
#endif
