#include "cli/output/examples.h"

#include <algorithm>
#include <format>

#include "cli/output/results.h"
#include "tactus/train/model.h"
#include "tactus/train/text_generator.h"

namespace tactus::detail {
namespace {

// What comes before a chat's first answer, or else the first few tokens.
Prompt start_of(const Dataset& data, std::int64_t index) {
  constexpr std::int64_t kUsualLength = 12;
  const Batch sample = data.load({&index, 1});
  std::int64_t length = std::min(kUsualLength, sample.tokens() / 2);
  if (sample.per_token.contains("labels")) {
    const auto first = sample.at("labels").ne(kNoLabel).to(at::kInt).argmax().item<std::int64_t>();
    if (first > 0) length = first;
  }
  Prompt prompt{sample.ids_of(0), index};
  prompt.ids.resize(std::max<std::int64_t>(1, length));
  return prompt;
}

std::string completions_text(Trainer& trainer, const TextGenerator& generator,
                             const Dataset& held_out) {
  std::vector<Prompt> prompts;
  for (std::int64_t index = 0; index < std::min<std::int64_t>(3, held_out.size()); ++index) {
    prompts.push_back(start_of(held_out, index));
  }
  std::vector<Completion> completions;
  // A small model repeats itself if it always takes the likeliest token.
  trainer.infer([&](Model& /*model*/) {
    completions =
        generator.generate(prompts, {.temperature = 0.7, .generation_config = false}, nullptr);
  });
  std::string text = "\nThe model continues held-out text, from the ▶:\n";
  for (const Prompt& prompt : prompts) {
    text += std::format("\n{}▶{}\n", trainer.state().model().tokenizer()->decode(prompt.ids),
                        completions[prompt.number].text);
  }
  return text;
}

std::string predictions_text(Trainer& trainer, const Dataset& held_out) {
  const TextPredictor* const predictor = text_predictor(trainer);
  if (predictor == nullptr) return {};
  const std::vector<TextPredictor::Example> examples = predictor->examples(held_out);
  if (examples.empty()) return {};
  std::string text = "\nOn held-out text:\n";
  for (const auto& [input, answer] : examples) {
    const Prediction prediction = predictor->interpret(input, answers_to(trainer, {input})[0], 3);
    text += std::format("{}\n  the text had: {}\n", prediction.text, answer);
  }
  return text;
}

}  // namespace

std::string examples_text(Trainer& trainer, const Dataset& held_out) {
  const Model& model = trainer.state().model();
  const auto* const generator = dynamic_cast<const TextGenerator*>(&model);
  if (generator != nullptr && model.tokenizer() != nullptr) {
    return completions_text(trainer, *generator, held_out);
  }
  return predictions_text(trainer, held_out);
}

}  // namespace tactus::detail
