#pragma once

#include <ATen/core/Generator.h>

// What LibTorch asks of any accelerator: streams, events, pinned memory and generators.
namespace tactus::test {

/// The generator of the CPU inside one of the device's.
at::Generator host_generator(const at::Generator& on_device);

}  // namespace tactus::test
