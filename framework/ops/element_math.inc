// The per-element maths of the fused kernels, free of any instruction set or device.
//
// It is included inside a namespace that defines the types Floats and Words (one value or a vector
// of them, with arithmetic operators), the functions floats, words, bits_of, with_bits,
// shift_right, is_below, select, multiply_add, absolute, square_root and exponential, and the
// qualifier TACTUS_ELEMENTWISE.

// 0 where dropout removes the element in this column of the row, and `mask.scale` elsewhere.
TACTUS_ELEMENTWISE Floats dropout_factor(const DropoutMask& mask, std::int64_t row, Words column) {
  const auto key = static_cast<std::uint64_t>(mask.keys[row]);
  Words hash = (column * words(kHashStride)) + words(static_cast<std::uint32_t>(key));
  hash = (hash ^ shift_right<16>(hash)) * words(kHashFirst);
  hash = hash ^ words(static_cast<std::uint32_t>(key >> 32));
  hash = (hash ^ shift_right<15>(hash)) * words(kHashSecond);
  return select(is_below(shift_right<32 - kHashBits>(hash), mask.threshold), floats(0),
                floats(mask.scale));
}

struct Normal {
  Floats cumulative;
  Floats density;
};

// The standard normal distribution at x, by formula 26.2.17 of Abramowitz and Stegun, whose error
// is below 7.5e-8. GELU and its derivative then share one exponential.
TACTUS_ELEMENTWISE Normal standard_normal(Floats x) {
  const Floats density = floats(0.3989422804F) * exponential(floats(-0.5F) * x * x);
  const Floats t = floats(1) / multiply_add(floats(0.2316419F), absolute(x), floats(1));
  Floats series = multiply_add(t, floats(1.330274429F), floats(-1.821255978F));
  series = multiply_add(t, series, floats(1.781477937F));
  series = multiply_add(t, series, floats(-0.356563782F));
  series = multiply_add(t, series, floats(0.319381530F));
  const Floats tail = density * t * series;
  return {select(x < floats(0), tail, floats(1) - tail), density};
}

TACTUS_ELEMENTWISE Floats sigmoid(Floats x) {
  const Floats small = exponential(floats(0) - absolute(x));
  return select(x < floats(0), small, floats(1)) / (floats(1) + small);
}

// Each nonlinearity is x × gate(x), where the gate rises from 0 to 1.
struct Gate {
  Floats value;
  Floats slope;
};

template <Nonlinearity kKind>
TACTUS_ELEMENTWISE Gate gate_at(Floats x) {
  if constexpr (kKind == Nonlinearity::Swiglu) {
    const Floats value = sigmoid(x);
    return {value, value * (floats(1) - value)};
  } else if constexpr (kKind == Nonlinearity::TanhGelu) {
    // (1 + tanh u) / 2 is the sigmoid of 2u, with u = √(2/π) × (x + 0.044715 x³).
    constexpr float kLinear = 1.5957691216F;
    constexpr float kCubic = 0.044715F * kLinear;
    const Floats value = sigmoid(x * multiply_add(x * x, floats(kCubic), floats(kLinear)));
    return {value,
            value * (floats(1) - value) * multiply_add(x * x, floats(3 * kCubic), floats(kLinear))};
  } else {
    const Normal normal = standard_normal(x);
    return {normal.cumulative, normal.density};
  }
}

template <Nonlinearity kKind>
TACTUS_ELEMENTWISE Floats activation(Floats x) {
  return x * gate_at<kKind>(x).value;
}

template <Nonlinearity kKind>
TACTUS_ELEMENTWISE Floats activation_slope(Floats x) {
  const Gate gate = gate_at<kKind>(x);
  return multiply_add(x, gate.slope, gate.value);
}

struct GateAndValue {
  Floats gate;
  Floats value;
};

// The gradients of activation(x) × value, given that of the product.
template <Nonlinearity kKind>
TACTUS_ELEMENTWISE GateAndValue gated_gradients(Floats x, Floats value, Floats gradient) {
  const Gate gate = gate_at<kKind>(x);
  return {gradient * value * multiply_add(x, gate.slope, gate.value), gradient * x * gate.value};
}

// The gradient of LayerNorm's input. `scaled` is the output's gradient times the weight; the means
// are over the row, of `scaled` and of `scaled * normalized`. RMSNorm has 0 for the first.
TACTUS_ELEMENTWISE Floats layer_norm_slope(Floats scaled, Floats normalized, float mean,
                                           float mean_product, float inverse_deviation) {
  return (scaled - multiply_add(normalized, floats(mean_product), floats(mean))) *
         floats(inverse_deviation);
}

#include "ops/update_math.inc"
