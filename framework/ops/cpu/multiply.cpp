#include "ops/cpu/multiply.h"

#include <vector>

#include "ops/cpu/conversion.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/weights.h"

namespace tactus::ops::cpu {
namespace {

// Up to so many elements, padded copies take less time than the code for another shape.
constexpr std::int64_t kMostCopied = 1 << 20;

// A copy of a matrix that is not transposed, with rows of zeros after its own.
class Padded {
 public:
  explicit Padded(const MixedMatrix& original)
      : original_(original),
        storage_(padded_row_count(original.rows) * original.columns /
                 (original.data.is_bf16 ? 2 : 1)),
        matrix_{{storage_.data(), original.data.is_bf16},
                padded_row_count(original.rows),
                original.columns} {}

  const MixedMatrix& matrix() const { return matrix_; }
  const MixedMatrix& read() const {
    convert(original_, matrix_);
    return matrix_;
  }
  void write_back() const { convert(matrix_.some_rows(0, original_.rows), original_); }

 private:
  MixedMatrix original_;
  std::vector<float> storage_;
  MixedMatrix matrix_;
};

// The number of tokens, and above all of masked ones, differs from batch to batch. It is that of
// a's stored rows, so a weight's gradient sums over it.
void multiply_in_bf16(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c,
                      const Epilogue& epilogue) {
  const MixedMatrix stored = a.transposed ? a.t() : a;
  if (stored.rows <= kFewRows || stored.rows == padded_row_count(stored.rows) ||
      stored.rows * (stored.columns + c.columns) > kMostCopied) {
    onednn_matmul(a, b, c, epilogue);
  } else if (a.transposed) {
    onednn_matmul(Padded(stored).read().t(), Padded(b).read(), c, epilogue);
  } else {
    const Padded result(c);
    onednn_matmul(Padded(a).read(), b,
                  epilogue.output == Output::Accumulate ? result.read() : result.matrix(),
                  epilogue);
    result.write_back();
  }
}

bool multiplies_in_bf16(const MixedMatrix& a, const MixedMatrix& b) {
  const bool is_empty = a.rows == 0 || a.columns == 0 || b.columns == 0;
  const bool is_bound_by_memory = b.transposed && a.rows <= kFewRows;
  return a.data.is_bf16 && has_bf16_products() && !is_empty && !is_bound_by_memory;
}

}  // namespace

void multiply(const MixedMatrix& a, const MixedMatrix& b, const MixedMatrix& c, Output output) {
  if (multiplies_in_bf16(a, b)) {
    multiply_in_bf16(a, b, c, {output});
    return;
  }
  using enum Converted::Contents;
  const Converted result = Converted::to_fp32(c, output == Output::Accumulate ? Copied : Undefined);
  times_weights(Converted::to_fp32(a).fp32(), b, result.fp32(), output);
  result.write_back();
}

void multiply_add_bias(const MixedMatrix& a, const MixedMatrix& b, float* bias,
                       const MixedMatrix& c) {
  if (multiplies_in_bf16(a, b)) {
    multiply_in_bf16(a, b, c, {.bias = bias});
    return;
  }
  const Converted result = Converted::to_fp32(c, Converted::Contents::Undefined);
  fill_rows(bias, result.matrix());
  multiply(a, b, result.matrix(), Output::Accumulate);
  result.write_back();
}

}  // namespace tactus::ops::cpu
