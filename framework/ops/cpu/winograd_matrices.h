#pragma once

#include "ops/cpu/winograd_tiles.h"

// Toom and Cook's construction: polynomials are multiplied by their values at five points and at
// infinity, and the product is interpolated from those.
namespace tactus::ops::cpu::winograd_matrices {

template <std::size_t kRows, std::size_t kColumns>
using Table = std::array<std::array<float, kColumns>, kRows>;

/// These round several times less than the usual 0, ±1 and ±2.
inline constexpr std::array<double, kInputSide - 1> kPoints = {0, 0.625, -0.625, 1.5, -1.5};

/// Each row evaluates a polynomial at one point. With `divides`, that is over the point's distances
/// from the others, as Lagrange's formula needs.
template <std::size_t kTerms>
constexpr Table<kInputSide, kTerms> evaluation(bool divides) {
  Table<kInputSide, kTerms> table{};
  for (std::size_t row = 0; row < kPoints.size(); ++row) {
    double power = 1;
    for (const double other : kPoints) {
      if (divides && other != kPoints[row]) power /= kPoints[row] - other;
    }
    for (float& entry : table[row]) {
      entry = static_cast<float>(power);
      power *= kPoints[row];
    }
  }
  table.back().back() = 1;
  return table;
}

/// Each row has the coefficients of the polynomial whose roots are all the points but its own.
constexpr Table<kInputSide, kInputSide> interpolation() {
  Table<kInputSide, kInputSide> table{};
  for (std::size_t row = 0; row < table.size(); ++row) {
    auto& terms = table[row] = {1};
    for (std::size_t root = 0; root < kPoints.size(); ++root) {
      if (root == row) continue;
      float lower = 0;
      for (float& term : terms) {
        const float own = term;
        term = lower - (static_cast<float>(kPoints[root]) * own);
        lower = own;
      }
    }
  }
  return table;
}

template <std::size_t kRows, std::size_t kColumns>
constexpr Table<kColumns, kRows> transposed(const Table<kRows, kColumns>& table) {
  Table<kColumns, kRows> result{};
  for (std::size_t i = 0; i < kRows; ++i) {
    for (std::size_t j = 0; j < kColumns; ++j) result[j][i] = table[i][j];
  }
  return result;
}

inline constexpr auto kFromInput = interpolation();
inline constexpr auto kFromFilter = evaluation<kFilterSide>(/*divides=*/true);
inline constexpr auto kFromOutput = evaluation<kOutputSide>(/*divides=*/false);
inline constexpr auto kToInput = transposed(kFromInput);
inline constexpr auto kToFilter = transposed(kFromFilter);
inline constexpr auto kToOutput = transposed(kFromOutput);

}  // namespace tactus::ops::cpu::winograd_matrices
