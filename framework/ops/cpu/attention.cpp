#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ops/cpu/conversion.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/multiply.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/attention.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

enum class Part : std::uint8_t { Query, Key, Value };
using enum Part;

constexpr std::int64_t kBandRows = 64;

// One query head of one sequence or tree. Its scores fit in the cache, so the backward pass
// computes them again and nothing of size length² outlives its turn.
struct Head {
  Head(const AttentionProblem& problem, std::int64_t number)
      : index(number % problem.heads),
        first_token(problem.offsets[number / problem.heads]),
        length(problem.offsets[(number / problem.heads) + 1] - first_token),
        width(problem.qkv.columns / (problem.heads + (2 * problem.key_heads))),
        key_column((problem.heads + (index * problem.key_heads / problem.heads)) * width),
        value_column(key_column + (problem.key_heads * width)),
        scale(1.0F / std::sqrt(static_cast<float>(width))),
        log_sum_exp(problem.log_sum_exp + (index * problem.qkv.rows) + first_token),
        has_bands(!problem.parents.empty() ||
                  length > kBandRows + std::min(kBandRows, 2 * problem.ahead())),
        in_bf16(problem.qkv.data.is_bf16 && has_bf16_products() && !has_bands &&
                length == padded_row_count(length)) {}

  // This head's part of a matrix that is laid out as qkv is, or as its queries are.
  MixedMatrix of(const MixedMatrix& whole, Part part = Query) const {
    const std::array columns = {index * width, key_column, value_column};
    return {whole.row(first_token) + columns[static_cast<int>(part)], length, width, whole.stride};
  }
  // The same in the type of this head's products.
  Converted read(const MixedMatrix& whole, Part part = Query) const {
    return {of(whole, part), in_bf16, Converted::Contents::Copied};
  }
  Converted to_write(const MixedMatrix& whole) const {
    return {of(whole), in_bf16 && whole.data.is_bf16, Converted::Contents::Undefined};
  }
  // Where a factor goes that is computed from the scores. In fp32 it replaces them.
  Converted to_factor(const Matrix& scores) const {
    return {mixed(scores), in_bf16, Converted::Contents::Undefined};
  }

  void multiply(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c,
                const Epilogue& epilogue = {}) const {
    if (in_bf16) {
      onednn_matmul(a, b, c, epilogue);
    } else {
      gemm(as_fp32(a), as_fp32(b), as_fp32(c), epilogue.output, epilogue.scale);
    }
  }

  std::int64_t index, first_token, length, width, key_column, value_column;
  float scale;
  float* log_sum_exp;
  // The bands of a long sequence stay in the cache, and skip the keys that its mask hides.
  bool has_bands;
  // oneDNN generates code for each shape in bf16, which pays only for a few round lengths.
  bool in_bf16;
};

// A head's keys or values, also as [width, length]. Where several bands use that, a copy pays.
class KeysOrValues {
 public:
  KeysOrValues(Converted of_head, bool is_copied) : rows_(std::move(of_head)) {
    if (is_copied) copy_.emplace(rows_.matrix().t());
  }

  MixedMatrix rows() const { return rows_.matrix(); }
  MixedMatrix columns(Range tokens) const {
    return (copy_ ? mixed(copy_->matrix()) : rows().t())
        .slice(tokens.begin, tokens.end - tokens.begin);
  }

 private:
  Converted rows_;
  std::optional<PlainCopy> copy_;
};

struct Operands {
  MixedMatrix queries;
  const KeysOrValues& keys;
  const KeysOrValues& values;
};
struct Gradients {
  MixedMatrix out, queries, keys, values;
  Output for_keys;  // how those of the keys and the values are written
};

// Some neighbouring queries of a head, and the keys that any of them sees.
struct Band {
  MixedMatrix queries_of(const MixedMatrix& of_head) const { return rows_of(of_head, queries); }
  static MixedMatrix rows_of(const MixedMatrix& whole, Range rows) {
    return whole.some_rows(rows.begin, rows.end - rows.begin);
  }

  Matrix scores_in(std::vector<float>& storage) const {
    const std::int64_t rows = queries.end - queries.begin;
    std::int64_t columns = 0;
    for (const Range run : keys) columns += run.end - run.begin;
    if (std::ssize(storage) < rows * columns) storage.resize(rows * columns);
    return {storage.data(), rows, columns};
  }
  // Calls `body` with each run of keys, and its columns of a matrix that is laid out as the scores.
  template <class Body>
  void for_runs(const MixedMatrix& scores, const Body& body) const {
    std::int64_t column = 0;
    for (const Range run : keys) {
      body(run, scores.slice(column, run.end - run.begin));
      column += run.end - run.begin;
    }
  }
  // The first run overwrites a product that sums over the keys, and the others add to it.
  Output output_of(Range run) const {
    return run.begin == keys.front().begin ? Output::Overwrite : Output::Accumulate;
  }

  Range queries;
  // In the order of their positions. A sequence has one run, and a tree one for each branch.
  std::span<const Range> keys;
  // The column of the scores that has the first query's own key.
  std::int64_t diagonal;
};

// A band of a tree ends with its branch, and its keys are found by climbing from there.
template <class Body>
void for_each_band_of_tree(const Head& head, const AttentionProblem& problem, const Body& body) {
  const auto parent_of = [&](std::int64_t row) {
    return problem.parents[head.first_token + row] - head.first_token;
  };
  std::vector<Range> keys;
  for (std::int64_t first = 0; first < head.length;) {
    std::int64_t end = first + 1;
    while (end < std::min(first + kBandRows, head.length) && parent_of(end) == end - 1) ++end;
    keys = {{first, end}};
    std::int64_t seen = 0;
    for (auto row = parent_of(first); row >= 0 && seen < problem.window; row = parent_of(row)) {
      if (row + 1 != keys.back().begin) keys.push_back({row, row + 1});
      keys.back().begin = row;
      ++seen;
    }
    std::ranges::reverse(keys);
    body(Band{{first, end}, keys, seen});
    first = end;
  }
}

template <class Body>
void for_each_band(const Head& head, const AttentionProblem& problem, const Body& body) {
  if (!problem.parents.empty()) {
    for_each_band_of_tree(head, problem, body);
    return;
  }
  const std::int64_t step = head.has_bands ? kBandRows : head.length;
  for (std::int64_t first = 0; first < head.length; first += step) {
    const std::int64_t end = std::min(first + step, head.length);
    const Range keys{std::max<std::int64_t>(0, first - problem.window),
                     std::min(head.length, end + problem.ahead())};
    body(Band{{first, end}, {&keys, 1}, first - keys.begin});
  }
}

void mask_unseen(const Matrix& scores, const Band& band, const AttentionProblem& problem) {
  constexpr float kUnseen = -1e30F;
  for (std::int64_t i = 0; i < scores.rows; ++i) {
    float* const row = scores.row(i);
    const std::int64_t own = band.diagonal + i;
    std::fill(row, row + std::max<std::int64_t>(0, own - problem.window), kUnseen);
    std::fill(row + std::min(scores.columns, own + problem.ahead() + 1), row + scores.columns,
              kUnseen);
  }
}

Matrix scores_of(const Head& head, const Band& band, const Operands& in,
                 const AttentionProblem& problem) {
  thread_local std::vector<float> storage;
  const Matrix scores = band.scores_in(storage);
  band.for_runs(mixed(scores), [&](Range run, const MixedMatrix& own) {
    head.multiply(band.queries_of(in.queries), in.keys.columns(run), own, {.scale = head.scale});
  });
  if (problem.ahead() + 1 < head.length) mask_unseen(scores, band, problem);
  if (problem.slopes.empty()) return scores;

  const Floats slope = floats(static_cast<float>(-problem.slopes[head.index]));
  for (std::int64_t i = 0; i < scores.rows; ++i) {
    float* const row = scores.row(i);
    const std::int64_t own = band.diagonal + i;
    for_columns(scores.columns, [&](auto at) {
      const Floats distance = absolute(hn::Iota(FloatTag(), at.first - own));
      at.store(multiply_add(slope, distance, at.load(row)), row);
    });
  }
  return scores;
}

void forward_band(const AttentionProblem& problem, const Head& head, const Band& band,
                  const Operands& in, const MixedMatrix& out) {
  const DropoutMask mask = problem.mask;
  const std::int64_t first_column = (head.index * head.length) + band.keys.front().begin;
  const Matrix weights = scores_of(head, band, in, problem);
  const Converted rounded = head.to_factor(weights);
  for (std::int64_t i = 0; i < weights.rows; ++i) {
    float* const row = weights.row(i);
    const Elements rounded_row = rounded.matrix().row(i);
    const std::int64_t query = band.queries.begin + i;
    const float largest = row_maximum(row, weights.columns);
    const float total = exponentiate_row(row, weights.columns, largest);
    head.log_sum_exp[query] = largest + std::log(total);
    const Floats share = floats(1.0F / total);
    for_columns(weights.columns, [&](auto at) {
      const Floats kept = at.kept(mask, head.first_token + query, first_column);
      at.store(at.load(row) * share * kept, rounded_row);
    });
  }
  band.for_runs(rounded.matrix(), [&](Range run, const MixedMatrix& own) {
    head.multiply(own, Band::rows_of(in.values.rows(), run), band.queries_of(out),
                  {band.output_of(run)});
  });
}

void backward_band(const AttentionProblem& problem, const Head& head, const Band& band,
                   const Operands& in, const Gradients& grad) {
  const DropoutMask mask = problem.mask;
  const std::int64_t first_column = (head.index * head.length) + band.keys.front().begin;
  const Matrix weights = scores_of(head, band, in, problem);
  thread_local std::vector<float> storage;
  const Matrix grad_scores = band.scores_in(storage);
  const MixedMatrix grad_rows = band.queries_of(grad.out);
  band.for_runs(mixed(grad_scores), [&](Range run, const MixedMatrix& own) {
    head.multiply(grad_rows, in.values.columns(run), own);
  });
  const Converted rounded_weights = head.to_factor(weights);
  const Converted rounded_grad = head.to_factor(grad_scores);

  // With p the softmax and w = p × kept, the gradient of a score is w × dw - p × Σ (w × dw).
  std::vector<float> softmax(weights.columns);
  for (std::int64_t i = 0; i < weights.rows; ++i) {
    float* const row = weights.row(i);
    float* const grad_row = grad_scores.row(i);
    const Elements weights_out = rounded_weights.matrix().row(i);
    const Elements grad_out = rounded_grad.matrix().row(i);
    const std::int64_t query = band.queries.begin + i;
    const Floats log_sum_exp = floats(head.log_sum_exp[query]);
    Floats total = floats(0);
    for_columns(weights.columns, [&](auto at) {
      const Floats p = at.padded(exponential(at.load(row) - log_sum_exp));
      const Floats w = p * at.kept(mask, head.first_token + query, first_column);
      const Floats product = w * at.load(grad_row);
      at.store(p, softmax.data());
      at.store(w, weights_out);
      at.store(product, grad_row);
      total = total + product;
    });
    const Floats minus_total = floats(-sum_of(total));
    for_columns(weights.columns, [&](auto at) {
      at.store(multiply_add(at.load(softmax.data()), minus_total, at.load(grad_row)) *
                   floats(head.scale),
               grad_out);
    });
  }
  band.for_runs(rounded_weights.matrix(), [&](Range run, const MixedMatrix& own) {
    head.multiply(own.t(), grad_rows, Band::rows_of(grad.values, run), {grad.for_keys});
  });
  band.for_runs(rounded_grad.matrix(), [&](Range run, const MixedMatrix& own) {
    head.multiply(own, Band::rows_of(in.keys.rows(), run), band.queries_of(grad.queries),
                  {band.output_of(run)});
    head.multiply(own.t(), band.queries_of(in.queries), Band::rows_of(grad.keys, run),
                  {grad.for_keys});
  });
}

void forward_head(const AttentionProblem& problem, const MixedMatrix& out, std::int64_t job) {
  const Head head(problem, job);
  const Converted queries = head.read(problem.qkv);
  const KeysOrValues keys(head.read(problem.qkv, Key), head.has_bands);
  const KeysOrValues values(head.read(problem.qkv, Value), false);
  const Converted result = head.to_write(out);
  for_each_band(head, problem, [&](const Band& band) {
    forward_band(problem, head, band, {queries.matrix(), keys, values}, result.matrix());
  });
  result.write_back();
}

// `grad_heads` has the gradients of the keys and then of the values, once for each query head.
void backward_head(const AttentionProblem& problem, const MixedMatrix& grad_out,
                   const MixedMatrix& grad_qkv, const MixedMatrix& grad_heads, std::int64_t job) {
  const Head head(problem, job);
  const Converted queries = head.read(problem.qkv);
  const KeysOrValues keys(head.read(problem.qkv, Key), head.has_bands);
  const KeysOrValues values(head.read(problem.qkv, Value), head.has_bands);
  const Converted grad_result = head.read(grad_out);
  const Converted grad_queries = head.to_write(grad_qkv);
  const Converted grad_keys = head.to_write(grad_heads);
  const Converted grad_values = head.to_write(grad_heads.slice(grad_out.columns, grad_out.columns));
  const Gradients grad{grad_result.matrix(), grad_queries.matrix(), grad_keys.matrix(),
                       grad_values.matrix(),
                       head.has_bands ? Output::Accumulate : Output::Overwrite};
  for (std::int64_t i = 0; head.has_bands && i < head.length; ++i) {
    std::fill_n(grad_keys.fp32().row(i), head.width, 0.0F);
    std::fill_n(grad_values.fp32().row(i), head.width, 0.0F);
  }
  for_each_band(head, problem, [&](const Band& band) {
    backward_band(problem, head, band, {queries.matrix(), keys, values}, grad);
  });
  for (const Converted* each : {&grad_queries, &grad_keys, &grad_values}) each->write_back();
}

// Each head of `sums` gets the sum of as many neighbouring heads of `terms` as share it.
void add_groups(const Matrix& terms, std::int64_t width, const MixedMatrix& sums, Range rows) {
  const std::int64_t group = terms.columns / sums.columns;
  for (std::int64_t i = rows.begin; i < rows.end; ++i) {
    for (std::int64_t first = 0; first < sums.columns; first += width) {
      for_columns(width, [&](auto at) {
        Floats sum = floats(0);
        for (std::int64_t member = 0; member < group; ++member) {
          sum = sum + at.load(terms.row(i) + (first * group) + (member * width));
        }
        at.store(sum, sums.row(i) + first);
      });
    }
  }
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(forward_head);
HWY_EXPORT(backward_head);
HWY_EXPORT(add_groups);

void attention(const AttentionProblem& problem, const MixedMatrix& out) {
  parallel_jobs((std::ssize(problem.offsets) - 1) * problem.heads,
                [&](std::int64_t job) { HWY_DYNAMIC_DISPATCH(forward_head)(problem, out, job); });
}

void attention_backward(const AttentionProblem& problem, const MixedMatrix& grad_out,
                        const MixedMatrix& grad_qkv) {
  const auto run_heads = [&](const MixedMatrix& grad_heads) {
    parallel_jobs((std::ssize(problem.offsets) - 1) * problem.heads, [&](std::int64_t job) {
      HWY_DYNAMIC_DISPATCH(backward_head)(problem, grad_out, grad_qkv, grad_heads, job);
    });
  };
  const MixedMatrix shared = grad_qkv.slice(grad_out.columns, grad_qkv.columns - grad_out.columns);
  if (problem.heads == problem.key_heads) {
    run_heads(shared);
    return;
  }
  // A job for each group of heads would need no copies, but would leave threads without work.
  const std::int64_t columns = 2 * grad_out.columns;
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would fill it with zeros first
  const auto storage = std::make_unique_for_overwrite<float[]>(grad_out.rows * columns);
  const Matrix apart{storage.get(), grad_out.rows, columns};
  run_heads(mixed(apart));
  parallel_for(apart.rows, kRowGrain, [&](Range rows) {
    HWY_DYNAMIC_DISPATCH(add_groups)(apart, grad_out.columns / problem.heads, shared, rows);
  });
}

}  // namespace tactus::ops::cpu
#endif
