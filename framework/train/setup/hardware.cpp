#include "train/setup/hardware.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <format>

#include "distributed/process_group.h"
#include "ops/cpu/onednn_matmul.h"
#include "ops/gpu.h"
#include "ops/gpu_emulator.h"
#include "train/setup/route_checks.h"

namespace tactus::detail {
namespace {

// This process's share of the machine, unless its launcher has already confined it to one.
int threads_for(const Placement& placement) {
  static const int alone = at::get_num_threads();
  const auto processors = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  cpu_set_t allowed;
  const bool is_confined = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 &&
                           CPU_COUNT(&allowed) * placement.local_size <= processors;
  return is_confined ? alone : std::max(1, alone / placement.local_size);
}

void configure_gpu(const RunOptions& run, c10::Device device) {
  at::Context& context = at::globalContext();
  if (run.deterministic) setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*replace=*/0);
  context.setDeterministicAlgorithms(run.deterministic, /*warn_only=*/false);
  context.setDeterministicFillUninitializedMemory(false);
  context.setAllowTF32CuBLAS(run.tf32);
  context.setAllowTF32CuDNN(run.tf32);
  ops::prepare_gpu(device);
  const ops::GpuEmulator* const emulator = ops::GpuEmulator::active();
  if (run.kernels == Kernels::Fused && (emulator == nullptr || emulator->may_be_faulty())) {
    const ops::GraphScope graphs(run.cuda_graphs);
    ops::disable_failed_routes(check_routes(device, precision_on(device, run)));
  }
}

}  // namespace

bool uses_gpus(Device wanted) {
  if (wanted == Device::Cpu) return false;
  if (ops::gpu_count() > 0 || wanted == Device::Auto) return ops::gpu_count() > 0;
  throw InputError(ops::kBuiltForCuda
                       ? "no GPU was found; check the driver and CUDA_VISIBLE_DEVICES"
                       : "this build has no CUDA; install the CUDA package of Tactus, or build it "
                         "on a machine with a GPU");
}

c10::Device prepare_hardware(const RunOptions& run, World& world) {
  const Placement& placement = world.group()->placement();
  if (run.threads) {
    at::set_num_threads(static_cast<int>(*run.threads));
  } else if (placement.local_size > 1 && std::getenv("OMP_NUM_THREADS") == nullptr) {
    at::set_num_threads(threads_for(placement));
  }
  const std::optional<int> gpu = world.choose_gpu(uses_gpus(run.device));
  if (!gpu) return c10::kCPU;
  const c10::Device device = ops::gpu_at(*gpu);
  configure_gpu(run, device);
  return device;
}

Precision fastest_precision(c10::Device device, Kernels kernels) {
  const bool has_bf16 =
      ops::is_ampere_or_later(device) ||
      (device.is_cpu() && kernels == Kernels::Fused && ops::cpu::has_bf16_products());
  return has_bf16 ? Precision::Bf16 : Precision::Fp32;
}

Precision precision_on(c10::Device device, const RunOptions& run) {
  return run.precision == Precision::Auto ? fastest_precision(device, run.kernels) : run.precision;
}

std::string describe_hardware(c10::Device device, Kernels kernels) {
  const bool is_fused = kernels == Kernels::Fused;
  if (!device.is_cpu()) {
    return std::format("{}: {}, {} kernels", device.str(), ops::gpu_description(device),
                       is_fused ? "fused" : "ATen");
  }
  const int threads = at::get_num_threads();
  return std::format("the CPU: {} thread{}, {}", threads, threads == 1 ? "" : "s",
                     is_fused ? ops::cpu_kernels_description() : "ATen kernels");
}

}  // namespace tactus::detail
