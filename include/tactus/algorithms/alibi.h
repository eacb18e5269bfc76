#pragma once

#include "tactus/train/algorithm.h"

namespace tactus {

/// Replaces position embeddings by a bias on attention that grows with distance.
class Alibi final : public ModelChange {
 public:
  void change(Model& model) const override;
  void check(const Model& model) const override;
  std::vector<std::string> claims() const override { return {"how positions are encoded"}; }
};

}  // namespace tactus
