#include "ops/cpu/conversion.h"

#include <new>

#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/conversion.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

void convert_rows(const MixedMatrix& from, const MixedMatrix& to, Range rows) {
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const Elements x = from.row(i);
    const Elements y = to.row(i);
    for_columns(from.columns, [=](auto at) { at.store(at.load(x), y); });
  }
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(convert_rows);

void convert(const MixedMatrix& from, const MixedMatrix& to) {
  const MixedMatrix source = from.transposed ? from.t() : from;
  parallel_for(source.rows, kRowGrain,
               [&](Range rows) { HWY_DYNAMIC_DISPATCH(convert_rows)(source, to, rows); });
}

Converted::Converted(const MixedMatrix& original, bool is_bf16, Contents contents)
    : original_(original), matrix_(original) {
  if (original.data.is_bf16 == is_bf16) return;
  // One more, since Highway refuses to allocate nothing.
  const std::int64_t count = (original.rows * original.columns) + 1;
  storage_ = hwy::AllocateAligned<std::byte>(count * (is_bf16 ? 2 : 4));
  if (!storage_) throw std::bad_alloc();
  matrix_.data = {storage_.get(), is_bf16};
  matrix_.stride = original.transposed ? original.rows : original.columns;
  if (contents == Contents::Copied) convert(original, matrix_);
}

void Converted::write_back() const {
  if (storage_) convert(matrix_, original_);
}

}  // namespace tactus::ops::cpu
#endif
