#pragma once

#include "support/libtorch.h"
#include "support/workspace.h"
#include "tactus/core/maps.h"

namespace tactus::test {

/// Checks that the norm of the difference is within `relative` of the expected tensor's norm, plus
/// `floor`. NaN never passes.
inline void check_close(const at::Tensor& actual, const at::Tensor& expected, double relative,
                        double floor = 0) {
  REQUIRE(actual.sizes() == expected.sizes());
  const auto difference = (actual.to(at::kCPU, at::kDouble) - expected.cpu()).norm().item<double>();
  CHECK(difference <= (relative * expected.norm().item<double>()) + floor);
}

inline void check_all_close(const TensorMap& actual, const TensorMap& expected, double relative,
                            double floor = 0) {
  REQUIRE(actual.size() == expected.size());
  REQUIRE_FALSE(actual.empty());
  for (const auto& [name, tensor] : expected) {
    CAPTURE(name);
    check_close(actual.at(name), tensor, relative, floor);
  }
}

inline bool identical(const TensorMap& a, const TensorMap& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.cpu().equal(y.second.cpu());
  });
}

/// The tensors whose names begin with `prefix`, without it.
inline TensorMap under(const TensorMap& tensors, const std::string& prefix) {
  TensorMap found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  return found;
}

inline TensorMap gradients_of(const TensorMap& parameters) {
  TensorMap gradients;
  for (const auto& [name, parameter] : parameters) gradients[name] = parameter.grad().clone();
  return gradients;
}

}  // namespace tactus::test
