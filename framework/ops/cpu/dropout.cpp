#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/dropout.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

void drop_rows(const MixedMatrix& in, DropoutMask mask, const MixedMatrix& out, Range rows) {
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const Elements x = in.row(i);
    const Elements y = out.row(i);
    for_columns(in.columns, [=](auto at) { at.store(at.load(x) * at.kept(mask, i), y); });
  }
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(drop_rows);

void dropout(const MixedMatrix& in, const DropoutMask& mask, const MixedMatrix& out) {
  parallel_for(in.rows, kRowGrain,
               [&](Range rows) { HWY_DYNAMIC_DISPATCH(drop_rows)(in, mask, out, rows); });
}

}  // namespace tactus::ops::cpu
#endif
