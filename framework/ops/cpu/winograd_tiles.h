#pragma once

#include <array>
#include <cstdint>

// The changes of basis in Winograd's F(4 × 4, 3 × 3), as Lavin and Gray (2016) give it. After them,
// a convolution of 6 × 6 pixels into 4 × 4 is a product at each of 36 points.
namespace tactus::ops::cpu {

inline constexpr std::int64_t kFilterSide = 3;
inline constexpr std::int64_t kOutputSide = 4;
inline constexpr std::int64_t kInputSide = kOutputSide + kFilterSide - 1;
inline constexpr std::int64_t kTilePoints = kInputSide * kInputSide;

/// Where the channels are of each of a square's pixels or points, row by row.
using Tile = std::array<float*, kTilePoints>;

/// The last three are the transposes of the first three, for the backward pass.
enum class TileChange : std::uint8_t {
  FromInput,
  FromFilter,
  ToOutput,
  AddToInput,
  ToFilter,
  FromOutput,
};

void change_tile(TileChange change, const Tile& from, const Tile& to, std::int64_t channels);

}  // namespace tactus::ops::cpu
