#pragma once

#include <cstdint>

// A convolution of 3 × 3 with a stride and a padding of 1, in a quarter of the multiplications.
// Images and weights have their channels last. No result depends on the number of threads.
namespace tactus::ops::cpu {

struct WinogradProblem {
  std::int64_t samples, height, width;
  std::int64_t in, out;  ///< channels

  /// Whether it saves more than its changes of basis cost.
  bool is_worthwhile() const;
  /// The floats that the weights become.
  std::int64_t filter_size() const;
};

/// It leaves the changed weights in `filters`, for the backward pass.
void winograd_convolve(const WinogradProblem& problem, float* x, float* weight, float* filters,
                       float* out);

struct WinogradGradients {
  float* out;
  float* x;       ///< it must be zero; may be null
  float* weight;  ///< may be null
};
void winograd_convolve_backward(const WinogradProblem& problem, float* x, float* filters,
                                const WinogradGradients& grad);

}  // namespace tactus::ops::cpu
