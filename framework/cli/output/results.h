#pragma once

#include <vector>

#include "tactus/train/text_predictor.h"
#include "tactus/train/trainer.h"

// What several commands print.
namespace tactus::detail {

/// The Trainer's model as a TextPredictor, or null if it is none.
const TextPredictor* text_predictor(const Trainer& trainer);

/// The model's answer to each input, in order: the rows of its logits, or its embedding.
std::vector<at::Tensor> answers_to(Trainer& trainer,
                                   const std::vector<TextPredictor::Input>& inputs);

}  // namespace tactus::detail
