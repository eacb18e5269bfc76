#include "tactus/ops/routing.h"

#include <algorithm>
#include <atomic>

#include "tactus/ops/gpu.h"
#include "tactus/ops/kernels.h"

namespace tactus::ops {
namespace {

std::atomic<unsigned> distrusted = 0;

unsigned bit_of(Operation operation) { return 1U << static_cast<unsigned>(operation); }

bool is_fusable(const at::Tensor& tensor) {
  if (!tensor.defined()) return true;
  const at::ScalarType type = tensor.scalar_type();
  return tensor.layout() == at::kStrided &&
         (type == at::kFloat || type == at::kBFloat16 || type == at::kHalf);
}

}  // namespace

Route route_for(Operation operation, std::initializer_list<at::Tensor> tensors) {
  const c10::Device device = tensors.begin()->device();
  const auto fits = [&](const at::Tensor& each) {
    return is_fusable(each) && (!each.defined() || each.device() == device);
  };
  if (KernelScope::current() != Kernels::Fused || !std::ranges::all_of(tensors, fits)) {
    return Route::Twin;
  }
  if (is_gpu(device)) return is_gpu_kernel_trusted(operation) ? Route::Gpu : Route::Twin;
  return device.is_cpu() ? Route::Cpu : Route::Twin;
}

void set_gpu_kernel_trusted(Operation operation, bool trusted) {
  if (trusted) {
    distrusted &= ~bit_of(operation);
  } else {
    distrusted |= bit_of(operation);
  }
}

bool is_gpu_kernel_trusted(Operation operation) { return (distrusted & bit_of(operation)) == 0; }

}  // namespace tactus::ops
