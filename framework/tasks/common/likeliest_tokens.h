#pragma once

#include "tactus/train/text_predictor.h"

namespace tactus::tasks {

/// The `top` tokens by their logits, which are fp32 [words]. The JSON is a list.
Prediction likeliest_tokens(const at::Tensor& logits, const Tokenizer& tokenizer, std::int64_t top);

}  // namespace tactus::tasks
