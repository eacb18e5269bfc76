#include "tactus/callbacks/mask_sampler.h"

#include <format>

#include "data/sampler.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/data/token_dataset.h"
#include "tactus/train/model.h"
#include "tactus/train/model_features.h"
#include "tactus/train/text_predictor.h"

namespace tactus {

void MaskSamplerOptions::declare(OptionSet& options) {
  options.add("texts", texts, "Texts with at least one `[MASK]` each.").required();
  options.add("interval", interval, "How often to fill them in.");
  options.add("top", top, "How many answers to show for each mask.").at_least(1);
}

void MaskSampler::init(const State& state, Control& /*control*/) {
  const auto* const predictor = dynamic_cast<const TextPredictor*>(&state.lazy_model());
  if (predictor == nullptr || dynamic_cast<const MasksTokens*>(&state.lazy_model()) == nullptr) {
    throw InputError("the model takes no text with masks");
  }

  const auto data = std::make_shared<TokenDataset>();
  for (const std::string& text : options_.texts) {
    try {
      inputs_.push_back(predictor->encode_input({text}, /*max_length=*/{}));
      data->add(inputs_.back().samples.at(0));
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
  const std::vector<at::Tensor> answers =
      detail::answers_by_sample(batch_, control.predict(batch_));
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    log::info("At batch {}: {}", state.timestamp().batch,
              predictor.interpret(inputs_[i], answers[i], options_.top).text);
  }
}

}  // namespace tactus
