#include <cmath>

#include "tactus/ops/cpu/kernels.h"
#include "tactus/ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tactus/ops/cpu/cross_entropy.cpp"
#include <hwy/foreach_target.h>

#include "tactus/ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

// How far the row's logits lie below `largest` on average.
float mean_shortfall(const float* row, std::int64_t classes, float largest) {
  Floats total = floats(0);
  for_columns(classes, [&](auto at) { total = total + at.padded(floats(largest) - at.load(row)); });
  return sum_of(total) / static_cast<float>(classes);
}

void score_rows(const CrossEntropyRows& rows, Range range) {
  const std::int64_t classes = rows.logits.columns;
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    float* const row = rows.logits.row(i);
    const float target_logit = row[rows.targets[i]];
    const float largest = row_maximum(row, classes);
    float shortfall = largest - target_logit;
    if (rows.smoothing > 0) {
      shortfall = std::lerp(shortfall, mean_shortfall(row, classes, largest), rows.smoothing);
    }
    const float total = exponentiate_row(row, classes, largest);
    rows.losses[i] = std::log(total) + shortfall;
    rows.correct[i] = target_logit == largest;
    if (!rows.want_gradient) continue;

    const Floats share = floats(1.0F / total);
    const Floats spread = floats(-rows.smoothing / static_cast<float>(classes));
    for_columns(classes,
                [=](auto at) { at.store(multiply_add(at.load(row), share, spread), row); });
    row[rows.targets[i]] -= 1 - rows.smoothing;
  }
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(score_rows);

void cross_entropy(const CrossEntropyRows& rows) {
  parallel_for(rows.logits.rows, 4,
               [&](Range range) { HWY_DYNAMIC_DISPATCH(score_rows)(rows, range); });
}

}  // namespace tactus::ops::cpu
#endif
