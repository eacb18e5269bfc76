#include "emulator/kernels.h"

#include <map>
#include <stdexcept>
#include <typeindex>

#include "emulator/fibers.h"
#include "ops/cuda/launch.h"

namespace tactus::test {
namespace {

using namespace ops::cuda;
using ops::Nonlinearity;

struct HostKernel {
  const char* name;
  std::function<void()> (*bind)(const void* kernel, std::int64_t& blocks_run);
  std::int64_t blocks_run = 0;
};

template <class Kernel>
std::function<void()> bind_kernel(const void* given, std::int64_t& blocks_run) {
  return [kernel = *static_cast<const Kernel*>(given), &blocks_run] {
    run_grid(kernel.shape.blocks(), kernel.shape.lanes(),
             [&](FiberThread thread) { kernel(ThreadBlock<FiberThread>{thread}); });
    blocks_run += kernel.shape.blocks();
  };
}

std::map<std::type_index, HostKernel>& host_kernels() {
  static std::map<std::type_index, HostKernel> kernels = {
#define TACTUS_KERNEL(...) {typeid(__VA_ARGS__), {#__VA_ARGS__, &bind_kernel<__VA_ARGS__>}},
#include "ops/cuda/kernels.inc"
#undef TACTUS_KERNEL
  };
  return kernels;
}

}  // namespace

KernelLaunch host_launch(const std::type_info& type, const void* kernel) {
  const auto found = host_kernels().find(type);
  if (found == host_kernels().end()) {
    throw std::logic_error(std::string("kernels.inc lacks ") + type.name());
  }
  HostKernel& host = found->second;
  return {host.name, host.bind(kernel, host.blocks_run)};
}

std::vector<std::string> kernels_never_run() {
  std::vector<std::string> names;
  for (const auto& [type, kernel] : host_kernels()) {
    if (kernel.blocks_run == 0) names.emplace_back(kernel.name);
  }
  return names;
}

}  // namespace tactus::test
