#pragma once

#include <filesystem>

#include "tactus/train/trainer_options.h"

// Notices an NVIDIA GPU without asking CUDA, which is the very thing that may be missing.
namespace tactus::detail {

enum class OnUnusedGpu : std::uint8_t { Refuse, Warn };

/// Throws an InputError or warns, if Device::Auto comes to the CPU of a machine with a GPU. Hiding
/// all GPUs with CUDA_VISIBLE_DEVICES is asking for the CPU.
void check_for_unused_gpu(Device wanted, OnUnusedGpu response);

/// Where that looks for sys/ and usr/. Only tests change it.
std::filesystem::path& machine_root();

}  // namespace tactus::detail
