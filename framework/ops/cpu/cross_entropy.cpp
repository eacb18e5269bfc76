// The logits are made and used in blocks of classes. A block stays in one core's cache from its
// product to its exponentials, and again from its softmax to the two products of the gradient.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "ops/cpu/conversion.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/multiply.h"
#include "ops/cpu/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/cross_entropy.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kClassesPerBlock = 256;
constexpr float kLowest = std::numeric_limits<float>::lowest();

// What one block knows of one row.
struct RowPart {
  float largest;
  float total;      // of exp(logit - largest)
  float shortfall;  // the sum of largest - logit; only for smoothing
  float surprise;   // the same, weighted by those exponentials; only for the entropy
  float share;      // what turns those exponentials into the row's softmax
};

float surprise_of(const float* row, std::int64_t width, float largest) {
  Floats sum = floats(0);
  for_columns(width, [&](auto at) {
    const Floats shifted = at.load(row) - floats(largest);
    const Floats weight = exponential(shifted);
    // A class that is ruled out would give 0 × ∞.
    sum = sum - at.padded(select(weight > floats(0), weight * shifted, floats(0)));
  });
  return sum_of(sum);
}

class Tile {
 public:
  explicit Tile(const CrossEntropyRows& rows)
      : in_(rows),
        classes_(rows.weight.rows),
        blocks_(hwy::DivCeil(classes_, kClassesPerBlock)),
        parts_(blocks_ * rows.x.rows),
        target_logits_(rows.x.rows) {}

  void score() {
    parallel_jobs(blocks_, [this](std::int64_t block) { exponentiate(block); });
    parallel_for(in_.x.rows, kRowGrain, [this](Range rows) {
      for (std::int64_t row = rows.begin; row < rows.end; ++row) combine(row);
    });
  }

  void differentiate(const CrossEntropyGradients& grad) {
    const MixedMatrix& x = in_.x;
    const auto add_blocks = [&](Range blocks, float* partial) {
      const MixedMatrix grad_x{Elements(partial), x.rows, x.columns};
      for (std::int64_t block = blocks.begin; block < blocks.end; ++block) {
        const std::int64_t first = block * kClassesPerBlock;
        const Converted converted(mixed(logits_of(block)), x.data.is_bf16,
                                  Converted::Contents::Undefined);
        const MixedMatrix& grad_logits = converted.matrix();
        turn_into_gradient(block, grad_logits, grad.bias + first);
        for_changed_classes(block, [&](std::int64_t change, std::int64_t column) {
          convert(grad_logits.slice(column, 1), mixed(grad.changes.slice(change, 1)));
        });
        multiply(grad_logits, weights_of(block), grad_x, Output::Accumulate);
        if (grad.weight == nullptr) continue;
        multiply(grad_logits.t(), x,
                 {grad.weight + (first * x.columns), width_of(block), x.columns}, grad.output);
      }
    };
    if (grad.output == Output::Overwrite) std::fill_n(grad.bias, classes_, 0.0F);
    parallel_sum(blocks_, std::min(blocks_, 4 * thread_count()),
                 std::span(grad.x, x.rows * x.columns), add_blocks);
  }

 private:
  std::int64_t width_of(std::int64_t block) const {
    return std::min(kClassesPerBlock, classes_ - (block * kClassesPerBlock));
  }
  Matrix logits_of(std::int64_t block) const {
    if (in_.scratch != nullptr) {
      return {in_.scratch + (block * kClassesPerBlock * in_.x.rows), in_.x.rows, width_of(block)};
    }
    // Nothing reads them after their block's turn, so they need never leave the cache.
    thread_local std::vector<float> passing;
    passing.resize(kClassesPerBlock * in_.x.rows);
    return {passing.data(), in_.x.rows, width_of(block)};
  }
  MixedMatrix weights_of(std::int64_t block) const {
    return in_.weight.some_rows(block * kClassesPerBlock, width_of(block));
  }
  RowPart& part_of(std::int64_t block, std::int64_t row) {
    return parts_[(block * in_.x.rows) + row];
  }
  // Null unless the row's target is in this block.
  float* target_in(std::int64_t block, std::int64_t row) const {
    const std::int64_t target = in_.targets[row];
    if (target / kClassesPerBlock != block) return nullptr;
    return logits_of(block).row(row) + (target % kClassesPerBlock);
  }

  // Calls `body` with the column in the changes, and in this block, of each changed class there.
  template <class Body>
  void for_changed_classes(std::int64_t block, const Body& body) const {
    for (std::int64_t i = 0; i < std::ssize(in_.changed_classes); ++i) {
      const std::int64_t changed = in_.changed_classes[i];
      if (changed / kClassesPerBlock == block) body(i, changed % kClassesPerBlock);
    }
  }

  void exponentiate(std::int64_t block) {
    const Matrix logits = logits_of(block);
    const float* const bias = in_.bias + (block * kClassesPerBlock);
    const Floats scale = floats(in_.scale);
    multiply(in_.x, weights_of(block).t(), mixed(logits));
    for_changed_classes(block, [&](std::int64_t change, std::int64_t column) {
      for (std::int64_t i = 0; i < logits.rows; ++i) {
        logits.row(i)[column] += in_.changes.row(i)[change];
      }
    });
    for (std::int64_t i = 0; i < logits.rows; ++i) {
      float* const row = logits.row(i);
      RowPart& part = part_of(block, i);
      // Finite even if the whole block is ruled out by a bias of minus infinity.
      Floats largest = floats(kLowest);
      for_columns(logits.columns, [&](auto at) {
        const Floats logit = (at.load(row) + at.load(bias)) * scale;
        at.store(logit, row);
        largest = hn::Max(largest, at.padded(logit, kLowest));
      });
      part.largest = hn::ReduceMax(FloatTag(), largest);
      if (const float* const target = target_in(block, i)) target_logits_[i] = *target;
      if (in_.smoothing > 0) {
        Floats below = floats(0);
        for_columns(logits.columns, [&](auto at) {
          below = below + at.padded(floats(part.largest) - at.load(row));
        });
        part.shortfall = sum_of(below);
      }
      if (in_.entropies != nullptr) part.surprise = surprise_of(row, logits.columns, part.largest);
      part.total = exponentiate_row(row, logits.columns, part.largest);
    }
  }

  void combine(std::int64_t row) {
    float largest = kLowest;
    for (std::int64_t block = 0; block < blocks_; ++block) {
      largest = std::max(largest, part_of(block, row).largest);
    }
    float total = 0;
    float all_below = 0;
    for (std::int64_t block = 0; block < blocks_; ++block) {
      RowPart& part = part_of(block, row);
      part.share = std::exp(part.largest - largest);
      total += part.share * part.total;
      all_below +=
          part.shortfall + (static_cast<float>(width_of(block)) * (largest - part.largest));
    }
    for (std::int64_t block = 0; block < blocks_; ++block) part_of(block, row).share /= total;

    float shortfall = largest - target_logits_[row];
    if (in_.smoothing > 0) {
      shortfall = std::lerp(shortfall, all_below / static_cast<float>(classes_), in_.smoothing);
    }
    in_.losses[row] = std::log(total) + shortfall;
    in_.correct[row] = target_logits_[row] == largest;
    if (in_.entropies == nullptr) return;

    float surprise = 0;
    for (std::int64_t block = 0; block < blocks_; ++block) {
      const RowPart& part = part_of(block, row);
      surprise += part.share * (part.surprise + (part.total * (largest - part.largest)));
    }
    in_.entropies[row] = std::log(total) + surprise;
  }

  void turn_into_gradient(std::int64_t block, const MixedMatrix& out, float* grad_bias) {
    const Matrix logits = logits_of(block);
    for (std::int64_t i = 0; i < logits.rows; ++i) {
      const float* const row = logits.row(i);
      const Elements grad_row = out.row(i);
      const float weight = in_.scale * (in_.row_weights == nullptr ? 1 : in_.row_weights[i]);
      const Floats share = floats(weight * part_of(block, i).share);
      const Floats spread = floats(-weight * in_.smoothing / static_cast<float>(classes_));
      const auto gradient_at = [=](auto at) {
        return without_denormals(multiply_add(at.load(row), share, spread));
      };
      // Read first, since `out` may be the logits themselves.
      const float* const target = target_in(block, i);
      const Columns<true> at_target{target == nullptr ? 0 : target - row, 1};
      const Floats of_target = gradient_at(at_target);
      for_columns(logits.columns, [=](auto at) {
        const Floats grad = gradient_at(at);
        at.store(grad, grad_row);
        at.add_to(grad, grad_bias);
      });
      if (target == nullptr) continue;
      at_target.store(of_target - floats(weight * (1 - in_.smoothing)), grad_row);
      grad_bias[at_target.first] -= weight * (1 - in_.smoothing);
    }
  }

  CrossEntropyRows in_;
  std::int64_t classes_, blocks_;
  std::vector<RowPart> parts_;
  std::vector<float> target_logits_;
};

void score_tile(const CrossEntropyRows& rows, const CrossEntropyGradients* grad) {
  Tile tile(rows);
  tile.score();
  if (grad != nullptr) tile.differentiate(*grad);
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(score_tile);

void linear_cross_entropy(const CrossEntropyRows& rows, const CrossEntropyGradients* grad) {
  HWY_DYNAMIC_DISPATCH(score_tile)(rows, grad);
}

}  // namespace tactus::ops::cpu
#endif
