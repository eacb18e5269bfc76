#include "tactus/callbacks/generate.h"

#include <format>

#include "core/printable.h"
#include "tactus/core/log.h"
#include "text_models/prompt_encoder.h"

namespace tactus {

void GenerateOptions::declare(OptionSet& options) {
  options.add("prompts", prompts, "The texts to continue.").required();
  options.add("interval", interval, "How often to continue them.");
  options.add("chat", chat, "Put each in the model's chat template, as the user's turn.");
  options.add("system", system, "A system prompt for each. It implies `chat`.");
  generation.declare(options);
}

void Generate::init(const State& state, Control& /*control*/) {
  const detail::PromptEncoder encoder(state.lazy_model(), options_.chat, options_.system);
  // Settings that the model refuses should be so before the training.
  std::ignore = encoder.generator().generate({}, options_.generation, nullptr);
  prompts_.clear();
  for (const std::string& text : options_.prompts) {
    const std::int64_t number = std::ssize(prompts_);
    const auto place = std::make_shared<std::string>(std::format("prompt {}", number + 1));
    prompts_.push_back(
        {encoder.encode({.file = place, .texts = {text}, .is_plain_text = true}), number});
  }
}

void Generate::batch_end(const State& state, Control& control) {
  const bool is_needed = state.rank() == 0 || state.is_model_sharded();
  if (!is_needed || !options_.interval.includes_step(state, Event::BATCH_END)) return;
  LoggedTable samples{.columns = {"prompt", "text"}};
  control.infer([&](Model& model) {
    for (const Completion& completion : dynamic_cast<const TextGenerator&>(model).generate(
             prompts_, options_.generation, nullptr)) {
      const std::string& prompt = options_.prompts[samples.rows.size()];
      log::info("At batch {}: {}", state.timestamp().batch,
                detail::on_one_line(prompt + "▶" + completion.text));
      samples.rows.push_back({prompt, completion.text});
    }
  });
  control.log_table("samples", std::move(samples));
}

}  // namespace tactus
