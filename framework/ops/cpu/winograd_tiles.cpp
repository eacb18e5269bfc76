#include "ops/cpu/winograd_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/winograd_tiles.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/lanes-inl.h"
#include "ops/cpu/winograd_matrices.h"

HWY_BEFORE_NAMESPACE();
namespace tactus::ops::cpu::HWY_NAMESPACE {
namespace {

// Once the loops are unrolled, the matrix's zeros cost nothing.
template <auto& kMatrix, std::size_t kIn>
HWY_INLINE auto matrix_times(const std::array<Floats, kIn>& x) {
  std::array<Floats, kMatrix.size()> y;
  HWY_UNROLL(6)
  for (std::size_t i = 0; i < y.size(); ++i) {
    y[i] = floats(0);
    HWY_UNROLL(6)
    for (std::size_t j = 0; j < kIn; ++j) {
      if (kMatrix[i][j] != 0) y[i] = multiply_add(x[j], floats(kMatrix[i][j]), y[i]);
    }
  }
  return y;
}

// to = matrix × from × matrixᵀ, in each channel.
template <auto& kMatrix, bool kAdds = false>
void change_basis(const Tile& from, const Tile& to, std::int64_t channels) {
  constexpr std::size_t kOut = kMatrix.size();
  constexpr std::size_t kIn = kMatrix[0].size();
  for_columns(channels, [&](auto at) {
    std::array<std::array<Floats, kOut>, kIn> halfway;
    std::array<Floats, kIn> line;
    for (std::size_t i = 0; i < kIn; ++i) {
      HWY_UNROLL(6)
      for (std::size_t j = 0; j < kIn; ++j) line[j] = at.load(from[(i * kIn) + j]);
      halfway[i] = matrix_times<kMatrix>(line);
    }
    for (std::size_t j = 0; j < kOut; ++j) {
      HWY_UNROLL(6)
      for (std::size_t i = 0; i < kIn; ++i) line[i] = halfway[i][j];
      const std::array<Floats, kOut> column = matrix_times<kMatrix>(line);
      HWY_UNROLL(6)
      for (std::size_t i = 0; i < kOut; ++i) {
        float* const place = to[(i * kOut) + j];
        at.store(kAdds ? at.load(place) + column[i] : column[i], place);
      }
    }
  });
}

void change_one_tile(TileChange change, const Tile& from, const Tile& to, std::int64_t channels) {
  using namespace winograd_matrices;
  using Change = void (*)(const Tile&, const Tile&, std::int64_t);
  constexpr std::array<Change, 6> kByChange = {
      change_basis<kFromInput>,     change_basis<kFromFilter>, change_basis<kToOutput>,
      change_basis<kToInput, true>, change_basis<kToFilter>,   change_basis<kFromOutput>};
  kByChange[static_cast<std::size_t>(change)](from, to, channels);
}

}  // namespace
}  // namespace tactus::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tactus::ops::cpu {

HWY_EXPORT(change_one_tile);

void change_tile(TileChange change, const Tile& from, const Tile& to, std::int64_t channels) {
  HWY_DYNAMIC_DISPATCH(change_one_tile)(change, from, to, channels);
}

}  // namespace tactus::ops::cpu
#endif
