#pragma once

#include <functional>
#include <vector>

#include "distributed/buckets.h"
#include "tactus/core/random.h"

namespace tactus::detail {

/// In its scope, a backward pass adds to the bf16 gradients of earlier passes with stochastic
/// rounding. Autograd rounds to the nearest, under which a sum stops growing at 256 times its
/// terms.
class RoundedAccumulation {
 public:
  RoundedAccumulation(const std::vector<NamedParameter>& parameters, RandomKey key);
  RoundedAccumulation(const RoundedAccumulation&) = delete;
  RoundedAccumulation& operator=(const RoundedAccumulation&) = delete;
  ~RoundedAccumulation();

 private:
  std::vector<std::function<void()>> remove_hooks_;
};

}  // namespace tactus::detail
