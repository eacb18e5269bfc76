#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/adamw.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

void update_range(AdamWArrays arrays, UpdateFactors<float> factors, Range range) {
  for_columns(range.end - range.begin, [&](auto at) {
    at.first += range.begin;
    Floats weight = at.load(arrays.weight);
    Floats mean = at.load(arrays.mean);
    Floats variance = at.load(arrays.variance);
    const Floats gradient = at.load(arrays.gradient) * floats(factors.gradient_scale);
    adamw_update(factors, gradient, weight, mean, variance);
    at.store(weight, arrays.weight);
    // The moments of a weight without gradient decay towards zero.
    at.store(without_denormals(mean), arrays.mean);
    at.store(without_denormals(variance), arrays.variance);
  });
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(update_range);

void adamw(const AdamWArrays& arrays, const UpdateFactors<float>& factors) {
  parallel_for(arrays.size, 1 << 14,
               [&](Range range) { HWY_DYNAMIC_DISPATCH(update_range)(arrays, factors, range); });
}

}  // namespace tactus::ops::cpu
#endif
