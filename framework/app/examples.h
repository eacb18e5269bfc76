#pragma once

#include "tactus/train/trainer.h"

namespace tactus::detail {

/// Shows what a model of text has learnt, on a few held-out samples. Other models show nothing.
void print_examples(Trainer& trainer, const Dataset& held_out);

}  // namespace tactus::detail
