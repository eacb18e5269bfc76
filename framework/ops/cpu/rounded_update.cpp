#include <algorithm>

#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/rounded_update.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

void update_row(RoundedArrays arrays, UpdateFactors<float> factors, std::int64_t row,
                Range columns) {
  const Box& box = arrays.box;
  const std::int64_t offset = box.offset + (row * box.stride) + columns.begin;
  const std::int64_t place = box.place + (row * box.place_stride) + columns.begin;
  for_columns(columns.end - columns.begin, [&](auto at) {
    const Words places =
        words(static_cast<std::uint32_t>(place + at.first)) + hn::Iota(WordTag(), 0);
    at.first += offset;
    const auto store = [&](Floats values, Elements to, Updated which) {
      at.store(to.is_bf16 ? rounded_stochastically(values, arrays.key, which, places) : values, to);
    };
    Floats gradient = at.load(arrays.gradient);
    Floats weight = at.load(arrays.weight);
    Floats mean = arrays.mean ? at.load(arrays.mean) : floats(0);
    Floats variance = arrays.variance ? at.load(arrays.variance) : floats(0);
    apply_rule(factors, gradient, weight, mean, variance);
    store(weight, arrays.weight, Updated::Weight);
    if (arrays.mean) store(without_denormals(mean), arrays.mean, Updated::Mean);
    if (arrays.variance) store(without_denormals(variance), arrays.variance, Updated::Variance);
    if (arrays.leaves_gradient_scaled) at.store(gradient, arrays.gradient);
  });
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(update_row);

void rounded_update(const RoundedArrays& arrays, const UpdateFactors<float>& factors) {
  const std::int64_t width = arrays.box.columns;
  parallel_for(arrays.box.rows * width, 1 << 14, [&](Range range) {
    for (std::int64_t row = range.begin / width; row * width < range.end; ++row) {
      const Range columns{std::max<std::int64_t>(range.begin - (row * width), 0),
                          std::min(range.end - (row * width), width)};
      HWY_DYNAMIC_DISPATCH(update_row)(arrays, factors, row, columns);
    }
  });
}

}  // namespace tactus::ops::cpu
#endif
