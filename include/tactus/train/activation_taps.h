#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tactus/core/maps.h"

namespace tactus {

/// Receives each activation that a model shows, with its name.
using ActivationTap = std::function<void(const std::string& name, const at::Tensor& activation)>;

/// Where a model shows its inner results to callbacks, since LibTorch's modules have no hooks.
class ActivationTaps {
 public:
  /// For a forward pass to call.
  void show(const std::string& name, const at::Tensor& activation) const {
    for (const ActivationTap& tap : taps_) tap(name, activation);
  }
  bool empty() const { return taps_.empty(); }
  void add(ActivationTap tap) { taps_.push_back(std::move(tap)); }

 private:
  std::vector<ActivationTap> taps_;
};

}  // namespace tactus
