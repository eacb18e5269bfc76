#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>

#include "tactus/train/attachment.h"

namespace tactus::detail {

/// What Control::log_histogram() logs. `key` is for errors.
LoggedHistogram logged_histogram(const std::string& key, const at::Tensor& tensor,
                                 std::int64_t bins);

}  // namespace tactus::detail
