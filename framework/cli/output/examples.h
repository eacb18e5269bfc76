#pragma once

#include <string>

#include "tactus/train/trainer.h"

namespace tactus::detail {

/// What a model of text has learnt, shown on a few held-out samples. Empty for other models.
std::string examples_text(Trainer& trainer, const Dataset& held_out);

}  // namespace tactus::detail
