#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>

#include "tactus/train/attachment.h"

namespace tactus::detail {

/// What Control::log_image() logs, which is nothing for an empty tensor. `key` is for errors.
std::optional<LoggedImage> logged_image(const std::string& key, const at::Tensor& tensor);

}  // namespace tactus::detail
