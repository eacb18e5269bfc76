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

  Matrix square(std::vector<float>& storage) const {
    if (std::ssize(storage) < length * length) storage.resize(length * length);
    return {storage.data(), length, length};
  }

  std::int64_t index, first_token, length, hidden, width;
  float scale;
  float* log_sum_exp;
};

constexpr std::int64_t kQuery = 0;
constexpr std::int64_t kKey = 1;
constexpr std::int64_t kValue = 2;

Matrix scores_of(const Head& head, const AttentionProblem& problem) {
  thread_local std::vector<float> storage;
  const Matrix scores = head.square(storage);
  gemm(head.of(problem.qkv, kQuery), head.of(problem.qkv, kKey).t(), scores, Output::Overwrite,
       head.scale);
  if (problem.slopes.empty()) return scores;

  const Floats slope = floats(static_cast<float>(-problem.slopes[head.index]));
  for (std::int64_t i = 0; i < head.length; ++i) {
    float* const row = scores.row(i);
    for_columns(head.length, [&](auto at) {
      const Floats distance = absolute(hn::Iota(FloatTag(), at.first - i));
      at.store(multiply_add(slope, distance, at.load(row)), row);
    });
  }
  return scores;
}

void forward_head(const AttentionProblem& problem, const Matrix& out, std::int64_t job) {
  const Head head(problem, job);
  const DropoutMask mask = problem.mask;
  const Matrix weights = scores_of(head, problem);
  for (std::int64_t i = 0; i < head.length; ++i) {
    float* const row = weights.row(i);
    const float largest = row_maximum(row, head.length);
    const float total = exponentiate_row(row, head.length, largest);
    head.log_sum_exp[i] = largest + std::log(total);
    const Floats share = floats(1.0F / total);
    for_columns(head.length, [&](auto at) {
      const Floats kept = at.kept(mask, head.first_token + i, head.index * head.length);
      at.store(at.load(row) * share * kept, row);
    });
  }
  gemm(weights, head.of(problem.qkv, kValue), head.of(out));
}

void backward_head(const AttentionProblem& problem, const Matrix& grad_out, const Matrix& grad_qkv,
                   std::int64_t job) {
  const Head head(problem, job);
  const DropoutMask mask = problem.mask;
  const Matrix weights = scores_of(head, problem);
  thread_local std::vector<float> storage;
  const Matrix grad_scores = head.square(storage);
  gemm(head.of(grad_out), head.of(problem.qkv, kValue).t(), grad_scores);

  // With p the softmax and w = p × kept, the gradient of a score is w × dw - p × Σ (w × dw).
  std::vector<float> softmax(head.length);
  for (std::int64_t i = 0; i < head.length; ++i) {
    float* const row = weights.row(i);
    float* const grad_row = grad_scores.row(i);
    const Floats log_sum_exp = floats(head.log_sum_exp[i]);
    Floats total = floats(0);
    for_columns(head.length, [&](auto at) {
      const Floats p = at.padded(exponential(at.load(row) - log_sum_exp));
      const Floats w = p * at.kept(mask, head.first_token + i, head.index * head.length);
      const Floats product = w * at.load(grad_row);
      at.store(p, softmax.data());
      at.store(w, row);
      at.store(product, grad_row);
      total = total + product;
    });
    const Floats minus_total = floats(-sum_of(total));
    for_columns(head.length, [&](auto at) {
      at.store(multiply_add(at.load(softmax.data()), minus_total, at.load(grad_row)), grad_row);
    });
  }
  gemm(weights.t(), head.of(grad_out), head.of(grad_qkv, kValue));
  gemm(grad_scores, head.of(problem.qkv, kKey), head.of(grad_qkv, kQuery), Output::Overwrite,
       head.scale);
  gemm(grad_scores.t(), head.of(problem.qkv, kQuery), head.of(grad_qkv, kKey), Output::Overwrite,
       head.scale);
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
