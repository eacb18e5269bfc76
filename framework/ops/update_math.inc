// The optimizers' part of element_math.inc. The reference includes it alone, with tensors as its
// Floats and Words.

template <class Scalar>
TACTUS_ELEMENTWISE void adamw_update(const UpdateFactors<Scalar>& f, const Floats& gradient,
                                     Floats& weight, Floats& mean, Floats& variance) {
  mean = multiply_add(mean, floats(f.beta1), gradient * floats(f.one_minus_beta1));
  variance =
      multiply_add(variance, floats(f.beta2), gradient * gradient * floats(f.one_minus_beta2));
  const Floats denominator =
      multiply_add(square_root(variance), floats(f.variance_correction), floats(f.epsilon));
  weight = multiply_add(floats(-f.step_size), mean / denominator, weight * floats(f.decay));
}

// By any rule. It scales `gradient`, and leaves alone the moments that the rule does not have.
template <class Scalar>
TACTUS_ELEMENTWISE void apply_rule(const UpdateFactors<Scalar>& f, Floats& gradient, Floats& weight,
                                   Floats& mean, Floats& variance) {
  gradient = gradient * floats(f.gradient_scale);
  Floats slope = gradient;
  if (f.coupled_decay != 0) slope = multiply_add(weight, floats(f.coupled_decay), slope);
  if (f.rule == UpdateRule::Adam) {
    adamw_update(f, slope, weight, mean, variance);
    return;
  }
  if (f.rule != UpdateRule::Plain) {
    mean = multiply_add(mean, floats(f.beta1), slope);
    slope = f.rule == UpdateRule::Nesterov ? multiply_add(mean, floats(f.beta1), slope) : mean;
  }
  weight = multiply_add(floats(-f.step_size), slope, weight * floats(f.decay));
}

// One of the two bf16 numbers on either side of x, with such chances that its expectation is x.
// They are a hash of the key, the tensor, and the low 32 bits of the element's place.
TACTUS_ELEMENTWISE Floats rounded_stochastically(const Floats& x, std::uint64_t key, Updated tensor,
                                                 const Words& place) {
  key += static_cast<std::uint64_t>(tensor) * 0x9e3779b97f4a7c15;
  Words hash = (place * words(kHashStride)) + words(static_cast<std::uint32_t>(key));
  hash = (hash ^ shift_right<16>(hash)) * words(kHashFirst);
  hash = hash ^ words(static_cast<std::uint32_t>(key >> 32));
  hash = (hash ^ shift_right<15>(hash)) * words(kHashSecond);
  const Floats rounded = with_bits((bits_of(x) + shift_right<16>(hash)) & words(0xFFFF0000));
  // The carry could turn a NaN into zero, and the largest numbers into infinities.
  constexpr float kLargestBf16 = 0x1.FEp127F;
  return select(absolute(x) < floats(kLargestBf16), rounded, x);
}
