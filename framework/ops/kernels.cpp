#include "tactus/ops/kernels.h"

#include <hwy/targets.h>

#include <utility>

namespace tactus::ops {
namespace {

thread_local Kernels chosen = Kernels::Fused;

}  // namespace

KernelScope::KernelScope(Kernels kernels) : previous_(std::exchange(chosen, kernels)) {}

KernelScope::~KernelScope() { chosen = previous_; }

Kernels KernelScope::current() { return chosen; }

std::string instruction_set() {
  const std::int64_t best = hwy::SupportedAndGeneratedTargets().front();
  return best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best);
}

}  // namespace tactus::ops
