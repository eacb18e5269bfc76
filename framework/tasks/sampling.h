#pragma once

#include <ATen/core/Tensor.h>

#include "tactus/core/random.h"
#include "tactus/train/text_generator.h"

namespace tactus::tasks {

/// Picks a token by its logits, which are fp32 [words] on the host. As in transformers, the
/// temperature applies first, then `top_k`, and then `top_p` to what is left.
TokenId sample_token(const at::Tensor& logits, const GenerationOptions& options, RandomKey key);

}  // namespace tactus::tasks
