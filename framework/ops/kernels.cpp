#include "tactus/ops/kernels.h"

#include <hwy/targets.h>

#include <format>
#include <utility>

#include "ops/cpu/gemm.h"

namespace tactus::ops {
namespace {

thread_local Kernels chosen = Kernels::Fused;

}  // namespace

KernelScope::KernelScope(Kernels kernels) : previous_(std::exchange(chosen, kernels)) {}

KernelScope::~KernelScope() { chosen = previous_; }

Kernels KernelScope::current() { return chosen; }

std::string cpu_kernels_description() {
  const std::int64_t best = hwy::SupportedAndGeneratedTargets().front();
  return std::format("{} kernels, {}", best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best),
                     cpu::gemm_library());
}

}  // namespace tactus::ops
