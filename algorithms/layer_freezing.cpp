#include "tactus/algorithms/layer_freezing.h"

#include "tactus/core/errors.h"
#include "tactus/train/model.h"

namespace tactus {

void LayerFreezingOptions::declare(OptionSet& options) {
  options.add("start", start, "When freezing begins.");
  options.add("end", end,
              "When it reaches `level`. If that is not after `start`, it does at once.");
  options.add("level", level, "The share of layers that end up frozen, not counting the last.")
      .at_least(0)
      .at_most(1);
}

void LayerFreezing::check(const Model& model) const {
  if (model.layers().size() < 2) throw InputError("the model has only one layer");
}

void LayerFreezing::apply(Event /*event*/, State& state, Control& control) {
  if (layers_ == 0) layers_ = std::ssize(state.model().layers());
  const double share =
      options_.level * state.progress().share_between(options_.start, options_.end);
  constexpr double kRounding = 1e-9;
  const auto count =
      static_cast<std::int64_t>((share * static_cast<double>(layers_ - 1)) + kRounding);
  if (count != frozen_layers_) freeze(state.model(), count);
  control.log("frozen_layers", static_cast<double>(count));
}

void LayerFreezing::freeze(const Model& model, std::int64_t count) {
  frozen_layers_ = count;
  for (const Layer& layer : model.layers()) {
    const bool frozen = count-- > 0;
    for (const auto& [name, parameter] : layer.parameters) {
      if (frozen && parameter.requires_grad()) {
        parameter.set_requires_grad(false);
        frozen_.insert(name);
      } else if (!frozen && frozen_.erase(name) > 0) {
        parameter.set_requires_grad(true);
      }
    }
  }
}

}  // namespace tactus
