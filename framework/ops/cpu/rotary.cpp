#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/rotary.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

void rotate_rows(const MixedMatrix& qkv, const Matrix& table, std::int64_t columns, float direction,
                 const MixedMatrix& out, Range rows) {
  const std::int64_t half = table.columns / 2;

  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const float* const cosines = table.row(i);
    for (std::int64_t head = 0; head < columns; head += 2 * half) {
      const Elements x = qkv.row(i) + head;
      const Elements y = out.row(i) + head;
      for_columns(half, [=](auto at) {
        const Floats cosine = at.load(cosines);
        const Floats sine = at.load(cosines + half) * floats(direction);
        const Floats low = at.load(x);
        const Floats high = at.load(x + half);
        at.store((low * cosine) - (high * sine), y);
        at.store((high * cosine) + (low * sine), y + half);
      });
    }
    const Elements values = qkv.row(i) + columns;
    const Elements copies = out.row(i) + columns;
    for_columns(qkv.columns - columns, [=](auto at) { at.store(at.load(values), copies); });
  }
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(rotate_rows);

void rotate(const MixedMatrix& qkv, const Matrix& table, std::int64_t columns, float direction,
            const MixedMatrix& out) {
  parallel_for(qkv.rows, kRowGrain, [&](Range rows) {
    HWY_DYNAMIC_DISPATCH(rotate_rows)(qkv, table, columns, direction, out, rows);
  });
}

}  // namespace tactus::ops::cpu
#endif
