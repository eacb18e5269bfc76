#include "cli/output/results.h"

#include <ATen/ops/cat.h>

#include "tactus/data/token_dataset.h"
#include "tactus/train/model.h"

namespace tactus::detail {

const TextPredictor* text_predictor(const Trainer& trainer) {
  const Model& model = trainer.state().model();
  return model.tokenizer() != nullptr ? dynamic_cast<const TextPredictor*>(&model) : nullptr;
}

std::vector<at::Tensor> answers_to(Trainer& trainer,
                                   const std::vector<TextPredictor::Input>& inputs) {
  const auto data = std::make_shared<TokenDataset>();
  for (const TextPredictor::Input& input : inputs) {
    for (const Sample& sample : input.samples) data->add(sample);
  }
  std::vector<at::Tensor> by_sample;
  trainer.predict(data, [&](const Batch& batch, const TensorMap& predictions) {
    std::ranges::copy(answers_by_sample(batch, predictions), std::back_inserter(by_sample));
  });

  std::vector<at::Tensor> answers;
  at::TensorList rest = by_sample;
  for (const TextPredictor::Input& input : inputs) {
    answers.push_back(input.samples.size() == 1 ? rest[0]
                                                : at::cat(rest.slice(0, input.samples.size())));
    rest = rest.slice(input.samples.size());
  }
  return answers;
}

}  // namespace tactus::detail
