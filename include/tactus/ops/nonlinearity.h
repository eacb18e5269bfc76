#pragma once

#include <cstdint>

namespace tactus::ops {

/// What a feed-forward network applies between its two matmuls. A gated one takes twice as many
/// columns as it gives: the gates, then what they multiply.
enum class Nonlinearity : std::uint8_t {
  Gelu,
  TanhGelu,  ///< the approximation that GPT-2 was trained with
  Geglu,     ///< gated, with the exact GELU
  Swiglu,    ///< gated, with SiLU
};

constexpr bool is_gated(Nonlinearity kind) {
  return kind == Nonlinearity::Geglu || kind == Nonlinearity::Swiglu;
}

}  // namespace tactus::ops
