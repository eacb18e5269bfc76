// Which layers can take sequences that share their beginnings.
#include <algorithm>
#include <typeinfo>

#include "tactus/nn/transformer.h"

namespace tactus::nn {
namespace {

bool draws_dropout(const torch::nn::Module& module, double rate) {
  return rate > 0 && module.is_training();
}

// A derived class may compute anything, so it has to say for itself that it can.
template <class Bundled>
bool is_underived(const Bundled& part) {
  return typeid(part) == typeid(Bundled);
}

}  // namespace

bool Embeddings::can_share_prefixes() const {
  return is_underived(*this) && !token_types_ && !padding_position_ &&
         !draws_dropout(scope_.module(), options_.dropout);
}

bool Attention::can_share_prefixes() const {
  return is_underived(*this) && options_.is_causal &&
         !draws_dropout(scope_.module(), options_.dropout);
}

bool Mlp::can_share_prefixes() const {
  return is_underived(*this) && !draws_dropout(scope_.module(), options_.dropout);
}

bool Block::can_share_prefixes() const {
  const auto drops = [](const Half& half) {
    return draws_dropout(*half.residual.dropout_module, half.residual.dropout);
  };
  return mixer_->can_share_prefixes() && feed_forward_->can_share_prefixes() && !drops(first_) &&
         !drops(second_);
}

bool Transformer::can_share_prefixes() const {
  return stem_->can_share_prefixes() && std::ranges::all_of(blocks_, &Block::can_share_prefixes);
}

}  // namespace tactus::nn
