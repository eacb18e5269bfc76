#pragma once

#include <cstddef>
#include <cstdint>

namespace tactus::ops::cpu {

/// A pointer to numbers in fp32 or in bf16. The kernels compute in fp32 either way.
struct Elements {
  Elements(float* floats = nullptr) : address(floats) {}  // NOLINT(google-explicit-constructor)
  Elements(void* numbers, bool are_bf16) : address(numbers), is_bf16(are_bf16) {}

  Elements operator+(std::int64_t count) const {
    return {static_cast<std::byte*>(address) + (count * (is_bf16 ? 2 : 4)), is_bf16};
  }
  explicit operator bool() const { return address != nullptr; }

  void* address;
  bool is_bf16 = false;
};

/// A view of a row-major matrix, possibly transposed.
template <class Pointer>
struct BasicMatrix {
  Pointer data;
  std::int64_t rows;
  std::int64_t columns;
  /// The distance between stored rows.
  std::int64_t stride = columns;
  bool transposed = false;

  BasicMatrix t() const { return {data, columns, rows, stride, !transposed}; }
  /// Only for a matrix that is not transposed.
  Pointer row(std::int64_t index) const { return data + (index * stride); }
  /// Some of its columns.
  BasicMatrix slice(std::int64_t first, std::int64_t count) const {
    return {data + (first * (transposed ? stride : 1)), rows, count, stride, transposed};
  }
  BasicMatrix some_rows(std::int64_t first, std::int64_t count) const {
    return t().slice(first, count).t();
  }
};

using Matrix = BasicMatrix<float*>;
using MixedMatrix = BasicMatrix<Elements>;

inline MixedMatrix mixed(const Matrix& matrix) {
  return {matrix.data, matrix.rows, matrix.columns, matrix.stride, matrix.transposed};
}

/// Only for a matrix that is in fp32.
inline Matrix as_fp32(const MixedMatrix& matrix) {
  return {static_cast<float*>(matrix.data.address), matrix.rows, matrix.columns, matrix.stride,
          matrix.transposed};
}

}  // namespace tactus::ops::cpu
