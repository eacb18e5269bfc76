#pragma once

#include <ATen/core/Tensor.h>

#include "tactus/tasks/torchscript.h"

// The losses that a recipe can name for a module that has none, as torch.nn has them.
namespace tactus::detail {

/// What the sum is divided by to give torch.nn's mean.
double named_loss_weight(TorchScriptOptions::Loss loss, const at::Tensor& target);

/// Shapes that do not fit are an InputError, and are never broadcast.
at::Tensor named_loss_sum(TorchScriptOptions::Loss loss, const at::Tensor& output,
                          const at::Tensor& target, double label_smoothing);

}  // namespace tactus::detail
