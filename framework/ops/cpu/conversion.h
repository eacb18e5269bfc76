#pragma once

#include <hwy/aligned_allocator.h>

#include "ops/cpu/matrix.h"

namespace tactus::ops::cpu {

/// Copies within or between fp32 and bf16, rounding to the nearest. Both are transposed, or
/// neither.
void convert(const MixedMatrix& from, const MixedMatrix& to);

/// A matrix in a wanted type: the matrix itself if it has that type, and otherwise a copy.
class Converted {
 public:
  enum class Contents : std::uint8_t { Copied, Undefined };

  Converted(const MixedMatrix& original, bool is_bf16, Contents contents);
  static Converted to_fp32(const MixedMatrix& original, Contents contents = Contents::Copied) {
    return {original, false, contents};
  }

  const MixedMatrix& matrix() const { return matrix_; }
  Matrix fp32() const { return as_fp32(matrix_); }
  /// Gives the original what has been written to the copy.
  void write_back() const;

 private:
  MixedMatrix original_, matrix_;
  hwy::AlignedFreeUniquePtr<std::byte[]> storage_;  // NOLINT(modernize-avoid-c-arrays): Highway's
};

}  // namespace tactus::ops::cpu
