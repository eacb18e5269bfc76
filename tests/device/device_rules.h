#pragma once

#include "device/boxed.h"

// What CUDA makes of an operation's arguments, and the CPU's kernels would not notice.
namespace tactus::test {

/// Throws if a tensor or the generator is of the CPU, unless CUDA takes it from there.
void check_devices(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments);

/// Throws if results must be deterministic, and CUDA's would not be.
void check_determinism(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments);

/// Whether CUDA would make the host wait, for a value, for a shape, or to upload indices.
bool makes_host_wait(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments);

}  // namespace tactus::test
