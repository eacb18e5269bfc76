#pragma once

#include <ATen/core/Tensor.h>

#include "tactus/images/preprocessing.h"

namespace tactus::tasks {

/// A batch's pixels that were made for one model, with the size and the normalisation of another.
at::Tensor converted_pixels(const at::Tensor& pixels, const images::Preprocessing& from,
                            const images::Preprocessing& to);

}  // namespace tactus::tasks
