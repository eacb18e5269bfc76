#pragma once

#include <torch/csrc/jit/api/module.h>

namespace tactus::detail {

/// The name of the Python class that a module was made from, such as "BatchNorm2d".
std::string class_name_of(const torch::jit::Module& module);

/// Throws an InputError, without the file's name, for a module that would train wrongly or resume
/// otherwise than it left off.
void check_trainable(const torch::jit::Module& module);

}  // namespace tactus::detail
