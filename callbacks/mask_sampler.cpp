#include "tactus/callbacks/mask_sampler.h"

#include <format>

#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/data/sampler.h"
#include "tactus/data/token_dataset.h"
#include "tactus/train/model.h"
#include "tactus/train/text_predictor.h"

namespace tactus {

void MaskSamplerOptions::declare(OptionSet& options) {
  options.add("texts", texts, "Texts with at least one `[MASK]` each.").required();
  options.add("interval", interval, "How often to fill them in.");
  options.add("top", top, "How many answers to show for each mask.").at_least(1);
}

void MaskSampler::init(const State& state, Control& /*control*/) {
  const auto* const predictor = dynamic_cast<const TextPredictor*>(&state.model());
  const Tokenizer* const tokenizer = state.model().tokenizer();
  if (predictor == nullptr || tokenizer == nullptr) throw InputError("the model takes no text");

  const auto data = std::make_shared<TokenDataset>();
  for (const std::string& text : options_.texts) {
    try {
      data->add(predictor->encode_input(text), tokenizer->special());
    } catch (const InputError& error) {
      throw InputError(std::format("texts: \"{}\": {}", text, error.what()));
    }
  }
  const detail::Sampler all{data, data->size(), /*shuffle=*/false, RandomKey(0)};
  batch_ = all.load(all.plan({}));
}

void MaskSampler::batch_end(const State& state, Control& control) {
  if (!options_.interval.includes_step(state, Event::BATCH_END)) return;
  const auto& predictor = dynamic_cast<const TextPredictor&>(state.model());
  for (const Prediction& each :
       predictor.interpret(batch_, control.predict(batch_), options_.top)) {
    log::info("At batch {}: {}", state.timestamp().batch, each.text);
  }
}

}  // namespace tactus
