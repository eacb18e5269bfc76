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

float add_squares(std::span<const float> values) {
  Floats total = floats(0);
  for_columns(std::ssize(values), [&](auto at) {
    const Floats value = at.load(values.data());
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

double sum_of_squares(std::span<const float> values) {
  // Short blocks keep the fp32 sums accurate.
  constexpr std::size_t kBlock = 4096;
  std::vector<double> sums((values.size() + kBlock - 1) / kBlock);
  parallel_for(std::ssize(sums), 16, [&](Range blocks) {
    for (std::int64_t i = blocks.begin; i < blocks.end; ++i) {
      const auto rest = values.subspan(i * kBlock);
      sums[i] = HWY_DYNAMIC_DISPATCH(add_squares)(rest.first(std::min(kBlock, rest.size())));
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace tactus::ops::cpu
#endif
