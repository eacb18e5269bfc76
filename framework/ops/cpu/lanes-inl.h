// Highway's vectors under the names that element_math.inc uses, and loops over a row. Highway
// includes each kernel once for every instruction set, so the guard toggles.
#if defined(TACTUS_OPS_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TACTUS_OPS_CPU_LANES_INL_H
#undef TACTUS_OPS_CPU_LANES_INL_H
#else
#define TACTUS_OPS_CPU_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>
#include <numbers>

#include "ops/cpu/matrix.h"
#include "ops/parameters.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;
using WordTag = hn::RebindToUnsigned<FloatTag>;
using Bf16Tag = hn::Rebind<hwy::bfloat16_t, FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Words = hn::Vec<WordTag>;
using Mask = hn::Mask<FloatTag>;

inline constexpr std::int64_t kLanes = hn::MaxLanes(FloatTag());

HWY_INLINE Floats floats(float value) { return hn::Set(FloatTag(), value); }
HWY_INLINE Words words(std::uint32_t value) { return hn::Set(WordTag(), value); }
HWY_INLINE Words bits_of(Floats x) { return hn::BitCast(WordTag(), x); }
HWY_INLINE Floats with_bits(Words x) { return hn::BitCast(FloatTag(), x); }
HWY_INLINE Floats select(Mask mask, Floats yes, Floats no) { return hn::IfThenElse(mask, yes, no); }
HWY_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return hn::MulAdd(a, b, c); }
HWY_INLINE Floats absolute(Floats x) { return hn::Abs(x); }
HWY_INLINE Floats square_root(Floats x) { return hn::Sqrt(x); }
HWY_INLINE float sum_of(Floats x) { return hn::ReduceSum(FloatTag(), x); }

template <int kBits>
HWY_INLINE Words shift_right(Words x) {
  return hn::ShiftRight<kBits>(x);
}

HWY_INLINE Mask is_below(Words x, std::int32_t bound) {
  const hn::RebindToSigned<FloatTag> tag;
  return hn::RebindMask(FloatTag(), hn::BitCast(tag, x) < hn::Set(tag, bound));
}

// For x below 88, within a relative 3e-7. It keeps NaN, and gives 0 where later products would be
// slow denormals. It is 2^n × e^r for x = n ln 2 + r, with a minimax polynomial for e^r.
HWY_INLINE Floats exponential(Floats x) {
  // Adding 1.5 × 2^23 rounds to an integer, which with the bias of 127 is the exponent of 2^n.
  const Floats rounder = floats((1.5F * (1 << 23)) + 127);
  const Floats rounded = multiply_add(x, floats(std::numbers::log2e_v<float>), rounder);
  const Floats power = hn::BitCast(FloatTag(), hn::ShiftLeft<23>(hn::BitCast(WordTag(), rounded)));
  const Floats n = rounded - rounder;
  // ln 2 in two parts, of which the first multiplies exactly.
  constexpr float kHigh = 355.0F / 512;
  constexpr auto kLow = static_cast<float>(std::numbers::ln2 - kHigh);
  const Floats r = multiply_add(n, floats(-kLow), multiply_add(n, floats(-kHigh), x));
  Floats series = multiply_add(r, floats(0.00829031464F), floats(0.0418979303F));
  series = multiply_add(r, series, floats(0.166676362F));
  series = multiply_add(r, series, floats(0.499991495F));
  series = multiply_add(r, series, floats(0.999999707F));
  return select(x < floats(-60), floats(0), power * multiply_add(r, series, floats(1)));
}

// Zero in place of what is about to become a denormal, on which some processors are very slow.
HWY_INLINE Floats without_denormals(Floats x) {
  return select(absolute(x) < floats(1e-30F), floats(0), x);
}

#define TACTUS_ELEMENTWISE HWY_INLINE
#include "ops/element_math.inc"

/// One vector's worth of a row's columns. The last of a row may be partial, and loads zeros
/// beyond the end.
template <bool kPartial>
struct Columns {
  std::int64_t first;
  std::size_t count;

  HWY_INLINE Floats load(const float* row) const { return load_as(FloatTag(), row); }
  HWY_INLINE Floats load(const hwy::bfloat16_t* row) const {
    return hn::PromoteTo(FloatTag(), load_as(Bf16Tag(), row));
  }
  HWY_INLINE Floats load(Elements row) const {
    return row.is_bf16 ? load(static_cast<const hwy::bfloat16_t*>(row.address))
                       : load(static_cast<const float*>(row.address));
  }
  HWY_INLINE void store(Floats values, float* row) const { store_as(FloatTag(), values, row); }
  HWY_INLINE void store(Floats values, Elements row) const {
    if (row.is_bf16) {
      store_as(Bf16Tag(), hn::DemoteTo(Bf16Tag(), values),
               static_cast<hwy::bfloat16_t*>(row.address));
    } else {
      store(values, static_cast<float*>(row.address));
    }
  }
  HWY_INLINE void add_to(Floats values, float* row) const { store(load(row) + values, row); }
  /// `values`, with `fill` beyond the end of the row.
  HWY_INLINE Floats padded(Floats values, float fill = 0) const {
    return kPartial ? select(hn::FirstN(FloatTag(), count), values, floats(fill)) : values;
  }
  /// The dropout factors of these columns, when the row starts at column `offset` of the mask.
  HWY_INLINE Floats kept(const DropoutMask& mask, std::int64_t row, std::int64_t offset = 0) const {
    if (mask.keys == nullptr) return floats(1);
    const Words start = words(static_cast<std::uint32_t>(offset + first));
    return dropout_factor(mask, row, start + hn::Iota(WordTag(), 0));
  }

 private:
  template <class Tag>
  HWY_INLINE hn::Vec<Tag> load_as(Tag tag, const hn::TFromD<Tag>* row) const {
    return kPartial ? hn::LoadN(tag, row + first, count) : hn::LoadU(tag, row + first);
  }
  template <class Tag>
  HWY_INLINE void store_as(Tag tag, hn::Vec<Tag> values, hn::TFromD<Tag>* row) const {
    if constexpr (kPartial) {
      hn::StoreN(values, tag, row + first, count);
    } else {
      hn::StoreU(values, tag, row + first);
    }
  }
};

template <class Body>
HWY_INLINE HWY_FLATTEN void for_columns(std::int64_t width, const Body& body) {
  std::int64_t first = 0;
  for (; first + kLanes <= width; first += kLanes) body(Columns<false>{first, kLanes});
  if (first < width) body(Columns<true>{first, static_cast<std::size_t>(width - first)});
}

HWY_INLINE float row_maximum(const float* row, std::int64_t width) {
  constexpr float kNone = -std::numeric_limits<float>::infinity();
  Floats largest = floats(kNone);
  for_columns(width, [&](auto at) { largest = hn::Max(largest, at.padded(at.load(row), kNone)); });
  return hn::ReduceMax(FloatTag(), largest);
}

/// Replaces each x of the row by exp(x - shift), and returns their sum.
HWY_INLINE float exponentiate_row(float* row, std::int64_t width, float shift) {
  Floats total = floats(0);
  for_columns(width, [&](auto at) {
    const Floats value = exponential(at.load(row) - floats(shift));
    at.store(value, row);
    total = total + at.padded(value);
  });
  return sum_of(total);
}

}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
