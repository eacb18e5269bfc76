// Switching recomputation on in a model that has been built without it.
#include <utility>

#include "tactus/nn/transformer.h"

namespace tactus::nn {

Scope Scope::with_recomputation(Recomputation recomputation) const {
  Scope changed = *this;
  changed.recomputation_ = recomputation;
  return changed;
}

bool Block::recompute(Block* previous) {
  Recomputation recomputation = scope_.recomputation();
  if (std::exchange(recomputation.blocks, true)) return false;
  scope_ = scope_.with_recomputation(recomputation);
  if (previous != nullptr && previous->second_.next_norm) {
    first_.residual.input_norm = std::exchange(previous->second_.next_norm, nullptr);
  }
  return true;
}

bool Transformer::recompute_blocks() {
  bool has_changed = false;
  Block* previous = nullptr;
  for (Block& block : blocks_) has_changed |= block.recompute(std::exchange(previous, &block));
  return has_changed;
}

}  // namespace tactus::nn
