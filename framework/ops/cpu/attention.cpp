#include <algorithm>
#include <cmath>
#include <vector>

#include "tactus/ops/cpu/kernels.h"
#include "tactus/ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tactus/ops/cpu/attention.cpp"
#include <hwy/foreach_target.h>

#include "tactus/ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

// One head of one sequence, which is one thread's job. Its scores fit in the cache, so the
// backward pass computes them again and nothing of size length² outlives the job.
struct Head {
  Head(const AttentionProblem& problem, std::int64_t job)
      : index(job % problem.heads),
        first_token(problem.offsets[job / problem.heads]),
        length(problem.offsets[(job / problem.heads) + 1] - first_token),
        hidden(problem.qkv.columns / 3),
        width(hidden / problem.heads),
        scale(1.0F / std::sqrt(static_cast<float>(width))),
        log_sum_exp(problem.log_sum_exp + (index * problem.qkv.rows) + first_token) {}

  // This head's part of a [tokens, hidden] matrix, or of one third of a packed one.
  Matrix of(const Matrix& whole, std::int64_t third = 0) const {
    return {whole.row(first_token) + (third * hidden) + (index * width), length, width,
            whole.stride};
  }

  std::int64_t index, first_token, length, hidden, width;
  float scale;
  float* log_sum_exp;
};

constexpr std::int64_t kQuery = 0;
constexpr std::int64_t kKey = 1;
constexpr std::int64_t kValue = 2;

// Some of a head's queries, and the keys that any of them sees.
struct Band {
  Matrix queries_of(const Matrix& of_head) const { return rows_of(of_head, queries); }
  Matrix keys_of(const Matrix& of_head) const { return rows_of(of_head, keys); }
  static Matrix rows_of(const Matrix& whole, Range rows) {
    return {whole.row(rows.begin), rows.end - rows.begin, whole.columns, whole.stride};
  }

  Matrix scores_in(std::vector<float>& storage) const {
    const std::int64_t rows = queries.end - queries.begin;
    const std::int64_t columns = keys.end - keys.begin;
    if (std::ssize(storage) < rows * columns) storage.resize(rows * columns);
    return {storage.data(), rows, columns};
  }

  Range queries, keys;
};

// A sequence is one band, unless its window leaves out enough to pay for smaller products.
constexpr std::int64_t kBandRows = 64;
bool is_one_band(const Head& head, std::int64_t window) {
  return head.length <= kBandRows + (2 * window);
}

template <class Body>
void for_each_band(const Head& head, std::int64_t window, const Body& body) {
  const std::int64_t step = is_one_band(head, window) ? head.length : kBandRows;
  for (std::int64_t first = 0; first < head.length; first += step) {
    const std::int64_t end = std::min(first + step, head.length);
    body(Band{{first, end},
              {std::max<std::int64_t>(0, first - window), std::min(head.length, end + window)}});
  }
}

void mask_outside_window(const Matrix& scores, const Band& band, std::int64_t window) {
  constexpr float kUnseen = -1e30F;
  for (std::int64_t i = 0; i < scores.rows; ++i) {
    float* const row = scores.row(i);
    const std::int64_t own = band.queries.begin + i - band.keys.begin;
    std::fill(row, row + std::max<std::int64_t>(0, own - window), kUnseen);
    std::fill(row + std::min(scores.columns, own + window + 1), row + scores.columns, kUnseen);
  }
}

Matrix scores_of(const Head& head, const Band& band, const AttentionProblem& problem) {
  thread_local std::vector<float> storage;
  const Matrix scores = band.scores_in(storage);
  gemm(band.queries_of(head.of(problem.qkv, kQuery)), band.keys_of(head.of(problem.qkv, kKey)).t(),
       scores, Output::Overwrite, head.scale);
  if (problem.window + 1 < head.length) mask_outside_window(scores, band, problem.window);
  if (problem.slopes.empty()) return scores;

  const Floats slope = floats(static_cast<float>(-problem.slopes[head.index]));
  for (std::int64_t i = 0; i < scores.rows; ++i) {
    float* const row = scores.row(i);
    const std::int64_t own = band.queries.begin + i - band.keys.begin;
    for_columns(scores.columns, [&](auto at) {
      const Floats distance = absolute(hn::Iota(FloatTag(), at.first - own));
      at.store(multiply_add(slope, distance, at.load(row)), row);
    });
  }
  return scores;
}

void forward_band(const AttentionProblem& problem, const Head& head, const Band& band,
                  const Matrix& out) {
  const DropoutMask mask = problem.mask;
  const std::int64_t first_column = (head.index * head.length) + band.keys.begin;
  const Matrix weights = scores_of(head, band, problem);
  for (std::int64_t i = 0; i < weights.rows; ++i) {
    float* const row = weights.row(i);
    const std::int64_t query = band.queries.begin + i;
    const float largest = row_maximum(row, weights.columns);
    const float total = exponentiate_row(row, weights.columns, largest);
    head.log_sum_exp[query] = largest + std::log(total);
    const Floats share = floats(1.0F / total);
    for_columns(weights.columns, [&](auto at) {
      const Floats kept = at.kept(mask, head.first_token + query, first_column);
      at.store(at.load(row) * share * kept, row);
    });
  }
  gemm(weights, band.keys_of(head.of(problem.qkv, kValue)), band.queries_of(head.of(out)));
}

// `for_keys` says how the gradients of the keys and the values are written.
void backward_band(const AttentionProblem& problem, const Head& head, const Band& band,
                   const Matrix& grad_out, const Matrix& grad_qkv, Output for_keys) {
  const DropoutMask mask = problem.mask;
  const std::int64_t first_column = (head.index * head.length) + band.keys.begin;
  const Matrix weights = scores_of(head, band, problem);
  thread_local std::vector<float> storage;
  const Matrix grad_scores = band.scores_in(storage);
  const Matrix grad_rows = band.queries_of(head.of(grad_out));
  gemm(grad_rows, band.keys_of(head.of(problem.qkv, kValue)).t(), grad_scores);

  // With p the softmax and w = p × kept, the gradient of a score is w × dw - p × Σ (w × dw).
  std::vector<float> softmax(weights.columns);
  for (std::int64_t i = 0; i < weights.rows; ++i) {
    float* const row = weights.row(i);
    float* const grad_row = grad_scores.row(i);
    const std::int64_t query = band.queries.begin + i;
    const Floats log_sum_exp = floats(head.log_sum_exp[query]);
    Floats total = floats(0);
    for_columns(weights.columns, [&](auto at) {
      const Floats p = at.padded(exponential(at.load(row) - log_sum_exp));
      const Floats w = p * at.kept(mask, head.first_token + query, first_column);
      const Floats product = w * at.load(grad_row);
      at.store(p, softmax.data());
      at.store(w, row);
      at.store(product, grad_row);
      total = total + product;
    });
    const Floats minus_total = floats(-sum_of(total));
    for_columns(weights.columns, [&](auto at) {
      at.store(multiply_add(at.load(softmax.data()), minus_total, at.load(grad_row)), grad_row);
    });
  }
  gemm(weights.t(), grad_rows, band.keys_of(head.of(grad_qkv, kValue)), for_keys);
  gemm(grad_scores, band.keys_of(head.of(problem.qkv, kKey)),
       band.queries_of(head.of(grad_qkv, kQuery)), Output::Overwrite, head.scale);
  gemm(grad_scores.t(), band.queries_of(head.of(problem.qkv, kQuery)),
       band.keys_of(head.of(grad_qkv, kKey)), for_keys, head.scale);
}

void forward_head(const AttentionProblem& problem, const Matrix& out, std::int64_t job) {
  const Head head(problem, job);
  for_each_band(head, problem.window,
                [&](const Band& band) { forward_band(problem, head, band, out); });
}

void backward_head(const AttentionProblem& problem, const Matrix& grad_out, const Matrix& grad_qkv,
                   std::int64_t job) {
  const Head head(problem, job);
  // Bands share keys, so each adds its part to their gradients.
  const Output for_keys =
      is_one_band(head, problem.window) ? Output::Overwrite : Output::Accumulate;
  for (std::int64_t i = 0; for_keys == Output::Accumulate && i < head.length; ++i) {
    std::fill_n(head.of(grad_qkv, kKey).row(i), head.width, 0.0F);
    std::fill_n(head.of(grad_qkv, kValue).row(i), head.width, 0.0F);
  }
  for_each_band(head, problem.window, [&](const Band& band) {
    backward_band(problem, head, band, grad_out, grad_qkv, for_keys);
  });
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(forward_head);
HWY_EXPORT(backward_head);

void attention(const AttentionProblem& problem, const Matrix& out) {
  parallel_jobs((std::ssize(problem.offsets) - 1) * problem.heads,
                [&](std::int64_t job) { HWY_DYNAMIC_DISPATCH(forward_head)(problem, out, job); });
}

void attention_backward(const AttentionProblem& problem, const Matrix& grad_out,
                        const Matrix& grad_qkv) {
  parallel_jobs((std::ssize(problem.offsets) - 1) * problem.heads, [&](std::int64_t job) {
    HWY_DYNAMIC_DISPATCH(backward_head)(problem, grad_out, grad_qkv, job);
  });
}

}  // namespace tactus::ops::cpu
#endif
