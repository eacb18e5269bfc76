#pragma once

#include <cstdint>
#include <vector>

#include "tactus/tasks/config.h"
#include "tactus/train/supports_lora.h"

namespace tactus::tasks {

/// The ids, in order, of the tokens whose rows an adapter must train: those that the base does not
/// have, and the markers in the data that it has never learnt. `tables` are the word embeddings and
/// any output layer of its own, which may be lazy.
std::vector<std::int64_t> tokens_to_train(const Config& config, const Tokenizer& tokenizer,
                                          const LoraSettings& settings,
                                          const std::vector<at::Tensor>& tables);

}  // namespace tactus::tasks
