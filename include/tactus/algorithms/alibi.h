#pragma once

#include "tactus/train/algorithm.h"

namespace tactus {

/// Replaces position embeddings by a bias on attention that grows with distance.
class Alibi final : public ModelChange {
 public:
  void change(Model& model) const override;
  void apply(Event /*event*/, State& state, Control& /*control*/) override {
    change(state.lazy_model());
  }
  void check(const Model& model) const override;
  std::vector<std::string> claims() const override { return {"how positions are encoded"}; }
};

}  // namespace tactus
