#include <cmath>
#include <vector>

#include "ops/cpu/kernels.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/cached_attention.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

void attend_head(const CachedAttentionProblem& problem, const Matrix& out, std::int64_t row) {
  const std::int64_t sequence = row / problem.heads;
  const std::int64_t key_head = row % problem.heads * problem.key_heads / problem.heads;
  const std::int64_t length = problem.last[sequence] + 1;
  const std::int64_t width = problem.queries.columns;
  const float* const query = problem.queries.row(row);
  const float* const keys =
      problem.stored.row(((2 * sequence * problem.key_heads) + key_head) * problem.room);
  const float* const values = keys + (problem.key_heads * problem.room * width);

  std::vector<float> weights(length);
  const float scale = 1 / std::sqrt(static_cast<float>(width));
  for (std::int64_t i = 0; i < length; ++i) {
    Floats dot = floats(0);
    for_columns(width, [&](auto at) {
      dot = multiply_add(at.load(query), at.load(keys + (i * width)), dot);
    });
    weights[i] = scale * sum_of(dot);
  }
  const float total = exponentiate_row(weights.data(), length, row_maximum(weights.data(), length));
  for_columns(width, [&](auto at) {
    Floats sum = floats(0);
    for (std::int64_t i = 0; i < length; ++i) {
      sum = multiply_add(floats(weights[i]), at.load(values + (i * width)), sum);
    }
    at.store(sum / floats(total), out.row(row));
  });
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(attend_head);

void cached_attention(const CachedAttentionProblem& problem, const Matrix& out) {
  parallel_jobs(out.rows,
                [&](std::int64_t row) { HWY_DYNAMIC_DISPATCH(attend_head)(problem, out, row); });
}

}  // namespace tactus::ops::cpu
#endif
