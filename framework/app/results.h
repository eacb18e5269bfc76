#pragma once

#include <map>
#include <string>
#include <vector>

#include "tactus/train/text_predictor.h"
#include "tactus/train/trainer.h"

// What several commands print.
namespace tactus::detail {

std::int64_t parameter_count(const Model& model);

void print_evaluations(const std::map<std::string, Evaluation>& evaluations);

/// The Trainer's model as a TextPredictor, or null if it is none.
const TextPredictor* text_predictor(const Trainer& trainer);

/// Puts encoded inputs to a model that is a TextPredictor, and hands over each answer in order.
void predict_texts(Trainer& trainer, const std::vector<std::vector<TokenId>>& inputs,
                   std::int64_t top,
                   const std::function<void(std::size_t index, const Prediction&)>& handle);

}  // namespace tactus::detail
