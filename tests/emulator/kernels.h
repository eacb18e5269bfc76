#pragma once

#include <functional>
#include <string>
#include <typeinfo>
#include <vector>

// The GPU's kernels, compiled for the host.
namespace tactus::test {

struct KernelLaunch {
  /// As in kernels.inc, such as "ActivationForward<Bf16, Nonlinearity::Gelu>".
  std::string name;
  /// It holds a copy of the kernel's arguments, as a launch does.
  std::function<void()> run;
};

KernelLaunch host_launch(const std::type_info& type, const void* kernel);

/// The kernels of which this process has not run a single block.
std::vector<std::string> kernels_never_run();

}  // namespace tactus::test
