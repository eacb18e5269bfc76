#include "tactus/algorithms/lora.h"

#include "tactus/core/errors.h"
#include "tactus/train/model.h"

namespace tactus {

void LoraOptions::declare(OptionSet& options) {
  options.add("rank", rank, "The inner width of each update B × A.")
      .at_least(1)
      .at_most(4096)
      .fixed();
  options.add("alpha", alpha, "The update is multiplied by `alpha` ÷ `rank`.")
      .above(0)
      .at_most(1e6)
      .fixed();
  options.add("targets", targets, "The linear layers to adapt, by the ends of their paths.")
      .fixed()
      .by_default("all of the backbone");
  options
      .add_choice("frozen_weights", frozen_weights, {"auto", "bf16", "fp32"},
                  "How frozen matrices are held. `auto` is bf16 in a bf16 run on a GPU, and "
                  "otherwise where "
                  "that changes no value.")
      .fixed();
  options.add("tokens", tokens, "The tokens whose embeddings train, besides any that were added.")
      .fixed()
      .by_default("the markers in the data that the base has not learnt");
}

void Lora::check(const Model& model) const {
  const auto* const adaptable = dynamic_cast<const SupportsLora*>(&model);
  if (adaptable == nullptr) {
    throw InputError("the model takes no adapter (it is not a tactus::SupportsLora)");
  }
  adaptable->check_adapter(options_);
}

void Lora::change(Model& model) const { dynamic_cast<SupportsLora&>(model).add_adapter(options_); }

void Lora::apply(Event /*event*/, State& state, Control& /*control*/) {
  LoraSettings settings = options_;
  // As `predict` will hold them there. It changes no matmul, and only rounds what is looked up.
  const bool saves_memory = !state.device().is_cpu() && state.precision() == Precision::Bf16;
  if (settings.frozen_weights == FrozenWeights::Auto && saves_memory) {
    settings.frozen_weights = FrozenWeights::Bf16;
  }
  dynamic_cast<SupportsLora&>(state.lazy_model()).add_adapter(settings);
}

// The base must stay the model that the checkpoints name.
std::vector<std::string> Lora::claims() const {
  return {"which layers train", "how positions are encoded", "the feed-forward blocks"};
}

}  // namespace tactus
