#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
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

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vectors' alignment

// So many sums at once hide the latency of a multiplication.
constexpr int kTokensAtOnce = 8;

template <class Number>
using StoredRows = std::array<const Number*, kTokensAtOnce>;

// One head's keys or values, of the tokens that a query sees.
template <class Number>
struct SeenTokens {
  const Number* pool;
  std::span<const std::int64_t> slots;
  std::int64_t width;

  // Beyond the end, the last token comes again.
  HWY_INLINE StoredRows<Number> rows_from(std::int64_t first) const {
    StoredRows<Number> rows{};
    for (int i = 0; i < kTokensAtOnce; ++i) {
      rows[i] = pool + (slots[std::min(first + i, std::ssize(slots) - 1)] * width);
    }
    return rows;
  }
  // The slots may lie anywhere, so the processor cannot guess the next.
  HWY_INLINE void prefetch_from(std::int64_t first) const {
    constexpr std::int64_t kLine = 64 / sizeof(Number);
    for (const Number* const row : rows_from(first)) {
      for (std::int64_t at = 0; at < width; at += kLine) hwy::Prefetch(row + at);
    }
  }
};

template <class Number>
HWY_INLINE void score_keys(const float* query, const StoredRows<Number>& keys, std::int64_t width,
                           float* scores) {
  Floats dots[kTokensAtOnce];
  for (Floats& dot : dots) dot = floats(0);
  for_columns(width, [&](auto at) {
    const Floats part = at.load(query);
#pragma GCC unroll 8
    for (int i = 0; i < kTokensAtOnce; ++i) dots[i] = multiply_add(part, at.load(keys[i]), dots[i]);
  });
  const float scale = 1 / std::sqrt(static_cast<float>(width));
#pragma GCC unroll 8
  for (int i = 0; i < kTokensAtOnce; ++i) scores[i] = scale * sum_of(dots[i]);
}

template <class Number>
HWY_INLINE void add_values(const float* weights, const StoredRows<Number>& values,
                           std::int64_t width, float* out) {
  Floats factors[kTokensAtOnce];
  for (int i = 0; i < kTokensAtOnce; ++i) factors[i] = floats(weights[i]);
  for_columns(width, [&](auto at) {
    Floats sum = at.load(out);
#pragma GCC unroll 8
    for (int i = 0; i < kTokensAtOnce; ++i) sum = multiply_add(factors[i], at.load(values[i]), sum);
    at.store(sum, out);
  });
}

// NOLINTEND(modernize-avoid-c-arrays)

// Of the first `length` scores, after ALiBi's slope. The rest become 0.
void scores_to_weights(std::span<float> scores, std::int64_t length, float slope) {
  for (std::int64_t i = 0; slope != 0 && i < length; ++i) {
    scores[i] -= slope * static_cast<float>(length - 1 - i);
  }
  float* const row = scores.data();
  const Floats total = floats(exponentiate_row(row, length, row_maximum(row, length)));
  for_columns(length, [&](auto at) { at.store(at.load(row) / total, row); });
  std::ranges::fill(scores.subspan(length), 0.0F);
}

// For all query heads of a key head, so that they read each key and value from memory once.
template <class Number>
void attend_group(const CachedAttentionProblem& problem, const Matrix& out, std::int64_t token,
                  std::int64_t key_head) {
  const std::int64_t width = problem.stored.columns;
  const std::int64_t group = out.columns / width / problem.key_heads;
  const std::int64_t length = std::min(problem.places[token], problem.window) + 1;
  const std::span slots(problem.slots[token] + (problem.places[token] + 1 - length), length);
  const auto seen = [&](std::int64_t head) {
    const auto* const pool = static_cast<const Number*>(problem.stored.data.address);
    return SeenTokens<Number>{pool + (head * problem.room * width), slots, width};
  };
  const SeenTokens<Number> keys = seen(key_head);
  const SeenTokens<Number> values = seen(problem.key_heads + key_head);
  const Matrix queries{problem.queries.row(token) + (key_head * group * width), group, width};
  const Matrix results{out.row(token) + (key_head * group * width), group, width};

  const std::int64_t padded = hwy::DivCeil(length, kTokensAtOnce) * kTokensAtOnce;
  std::vector<float> storage(group * padded);
  const Matrix scores{storage.data(), group, padded};
  for (std::int64_t first = 0; first < length; first += kTokensAtOnce) {
    const std::int64_t next = first + kTokensAtOnce;
    (next < length ? keys : values).prefetch_from(next < length ? next : 0);
    const StoredRows<Number> rows = keys.rows_from(first);
    for (std::int64_t head = 0; head < group; ++head) {
      score_keys(queries.row(head), rows, width, scores.row(head) + first);
    }
  }
  for (std::int64_t head = 0; head < group; ++head) {
    const double slope = problem.slopes.empty() ? 0 : problem.slopes[(key_head * group) + head];
    scores_to_weights(std::span(scores.row(head), padded), length, static_cast<float>(slope));
  }
  std::fill_n(results.data, group * width, 0.0F);
  for (std::int64_t first = 0; first < length; first += kTokensAtOnce) {
    values.prefetch_from(first + kTokensAtOnce);
    const StoredRows<Number> rows = values.rows_from(first);
    for (std::int64_t head = 0; head < group; ++head) {
      add_values(scores.row(head) + first, rows, width, results.row(head));
    }
  }
}

void attend_stored(const CachedAttentionProblem& problem, const Matrix& out, std::int64_t token,
                   std::int64_t key_head) {
  (problem.stored.data.is_bf16 ? attend_group<hwy::bfloat16_t>
                               : attend_group<float>)(problem, out, token, key_head);
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(attend_stored);

void cached_attention(const CachedAttentionProblem& problem, const Matrix& out) {
  // Head by head, since neighbouring tokens then find a prompt that they share in the CPU's cache.
  parallel_jobs(problem.key_heads * out.rows, [&](std::int64_t job) {
    HWY_DYNAMIC_DISPATCH(attend_stored)(problem, out, job % out.rows, job / out.rows);
  });
}

}  // namespace tactus::ops::cpu
#endif
