#pragma once

#include <cstdint>

#include "tactus/config/options.h"

namespace tactus {

/// How the loss is scaled in fp16: a recipe's `[loss_scaler]`.
struct LossScalerOptions {
  double initial_scale = 65536;
  double growth_factor = 2;
  double backoff_factor = 0.5;
  std::int64_t growth_steps = 2000;

  void declare(OptionSet& options);
};

}  // namespace tactus
