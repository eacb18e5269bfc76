#pragma once

#include <cstdint>
#include <string_view>

namespace tactus::ops::cpu {

/// A view of a row-major matrix, possibly transposed.
struct Matrix {
  float* data;
  std::int64_t rows;
  std::int64_t columns;
  /// The distance between stored rows.
  std::int64_t stride = columns;
  bool transposed = false;

  Matrix t() const { return {data, columns, rows, stride, !transposed}; }
  /// Only for a matrix that is not transposed.
  float* row(std::int64_t index) const { return data + (index * stride); }
  /// Some of its columns.
  Matrix slice(std::int64_t first, std::int64_t count) const {
    return {data + (first * (transposed ? stride : 1)), rows, count, stride, transposed};
  }
};

enum class Output : std::uint8_t { Overwrite, Accumulate };

/// c = scale × a × b, or c += that. It uses every thread, or one when called from parallel work.
void gemm(const Matrix& a, const Matrix& b, const Matrix& c, Output output = Output::Overwrite,
          float scale = 1);
std::string_view gemm_library();

}  // namespace tactus::ops::cpu
