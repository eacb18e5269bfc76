#pragma once

#include "tactus/train/algorithm.h"

namespace tactus {

/// Has LayerNorm give its result in the run's precision, and not in fp32.
class LowPrecisionLayerNorm final : public Algorithm {
 public:
  bool matches(Event event, const State& /*state*/) const override { return event == Event::INIT; }
  void apply(Event event, State& state, Control& control) override;
  void check(const Model& model) const override;
  std::vector<std::string> claims() const override { return {"LayerNorm's precision"}; }
};

}  // namespace tactus
