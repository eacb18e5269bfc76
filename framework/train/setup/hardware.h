#pragma once

#include <c10/core/Device.h>

#include "distributed/world.h"
#include "tactus/train/trainer_options.h"

namespace tactus::detail {

/// Whether a run with these options trains on GPUs. Asking for one that is not there is an
/// InputError.
bool uses_gpus(Device wanted);

/// Chooses this process's device and readies it: its threads, its settings, and on a GPU the check
/// of each route against its reference.
c10::Device prepare_hardware(const RunOptions& run, World& world);

/// What Precision::Auto stands for.
Precision fastest_precision(c10::Device device, Kernels kernels);

/// Never Precision::Auto.
Precision precision_on(c10::Device device, const RunOptions& run);

/// Such as "the CPU: 2 threads, AVX-512 kernels, oneDNN".
std::string describe_hardware(c10::Device device, Kernels kernels);

}  // namespace tactus::detail
