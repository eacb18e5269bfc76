#pragma once

#include <string>

// transformers 5 gives a ViT's modules other paths than its checkpoints have, which are Tactus's
// too. Those paths show in PEFT's adapters, and in a state_dict that torch.save wrote.
namespace tactus::detail {

/// These take a module's path or a weight's name, and leave any other model's as it is.
std::string name_in_checkpoints(std::string name);
std::string name_in_transformers(std::string name);

}  // namespace tactus::detail
