#include "tactus/app/results.h"

#include <format>
#include <iostream>

#include "tactus/core/strings.h"
#include "tactus/data/token_dataset.h"
#include "tactus/train/model.h"

namespace tactus::detail {

std::int64_t parameter_count(const Model& model) {
  std::int64_t count = 0;
  for (const auto& [name, parameter] : model.unique_parameters()) count += parameter.numel();
  return count;
}

void print_evaluations(const std::map<std::string, Evaluation>& evaluations) {
  for (const auto& [name, evaluation] : evaluations) {
    std::cout << std::format("Held-out results of \"{}\", on {} samples:\n", name,
                             with_commas(evaluation.count));
    const auto print = [](const std::string& metric, double value) {
      std::cout << std::format("  {:<22}{:.4f}\n", metric, value);
    };
    print("loss", evaluation.metrics.at("loss"));
    for (const auto& [metric, value] : evaluation.metrics) {
      if (metric != "loss") print(metric, value);
    }
  }
}

const TextPredictor* text_predictor(const Trainer& trainer) {
  const Model& model = trainer.state().model();
  return model.tokenizer() != nullptr ? dynamic_cast<const TextPredictor*>(&model) : nullptr;
}

void predict_texts(Trainer& trainer, const std::vector<std::vector<TokenId>>& inputs,
                   std::int64_t top,
                   const std::function<void(std::size_t, const Prediction&)>& handle) {
  const auto data = std::make_shared<TokenDataset>();
  for (const auto& ids : inputs) data->add(ids, trainer.state().model().tokenizer()->special());
  std::size_t index = 0;
  trainer.predict(data, [&](const Batch& batch, const TensorMap& predictions) {
    for (const Prediction& prediction :
         text_predictor(trainer)->interpret(batch, predictions, top)) {
      handle(index++, prediction);
    }
  });
}

}  // namespace tactus::detail
