#include <algorithm>
#include <numeric>
#include <vector>

#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/reductions.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

void add_rows(const MixedMatrix& in, Range rows, float* sums) {
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const Elements row = in.row(i);
    for_columns(in.columns, [=](auto at) { at.add_to(at.load(row), sums); });
  }
}

void copy_to_rows(const float* row, const MixedMatrix& out, Range rows) {
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    const Elements copy = out.row(i);
    for_columns(out.columns, [=](auto at) { at.store(at.load(row), copy); });
  }
}

float add_squares(Elements values, std::int64_t count) {
  Floats total = floats(0);
  for_columns(count, [&](auto at) {
    const Floats value = at.load(values);
    total = multiply_add(value, value, total);
  });
  return sum_of(total);
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(add_rows);
HWY_EXPORT(add_squares);
HWY_EXPORT(copy_to_rows);

void fill_rows(const float* row, const MixedMatrix& out) {
  parallel_for(out.rows, kRowGrain,
               [&](Range rows) { HWY_DYNAMIC_DISPATCH(copy_to_rows)(row, out, rows); });
}

void column_sums(const MixedMatrix& in, float* sums) {
  parallel_sum(in.rows, std::span(sums, in.columns), [&](Range rows, float* partial) {
    HWY_DYNAMIC_DISPATCH(add_rows)(in, rows, partial);
  });
}

double sum_of_squares(Elements values, std::int64_t count) {
  // Short blocks keep the fp32 sums accurate.
  constexpr std::int64_t kBlock = 4096;
  std::vector<double> sums((count + kBlock - 1) / kBlock);
  parallel_for(std::ssize(sums), 16, [&](Range blocks) {
    for (std::int64_t i = blocks.begin; i < blocks.end; ++i) {
      const std::int64_t first = i * kBlock;
      sums[i] = HWY_DYNAMIC_DISPATCH(add_squares)(values + first, std::min(kBlock, count - first));
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace tactus::ops::cpu
#endif
