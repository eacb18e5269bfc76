#pragma once

#include "tactus/train/algorithm.h"

namespace tactus {

/// Multiplies the GELU in each feed-forward block by a second projection of its input.
class GatedLinearUnits final : public ModelChange {
 public:
  void change(Model& model) const override;
  void apply(Event /*event*/, State& state, Control& /*control*/) override {
    change(state.lazy_model());
  }
  void check(const Model& model) const override;
  std::vector<std::string> claims() const override { return {"the feed-forward blocks"}; }
};

}  // namespace tactus
