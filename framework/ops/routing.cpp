#include "ops/routing.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <utility>

#include "ops/gpu.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/ops/kernels.h"

namespace tactus::ops {
namespace {

std::atomic<unsigned> disabled_routes = 0;
thread_local bool graphs_are_on = false;
thread_local int no_fallback_scopes = 0;

unsigned bit_of(Operation operation) { return 1U << static_cast<unsigned>(operation); }

std::string_view name_of(Operation operation) {
  switch (operation) {
    case Operation::Linear:
      return "matrix products";
    case Operation::Dropout:
      return "dropout";
    case Operation::Activation:
      return "GELU and SwiGLU";
    case Operation::LayerNorm:
      return "LayerNorm";
    case Operation::RmsNorm:
      return "RMSNorm";
    case Operation::Rotary:
      return "rotary positions";
    case Operation::Attention:
      return "padded attention";
    case Operation::AlibiAttention:
      return "attention with ALiBi";
    case Operation::FlashAttention:
      return "flash attention";
    case Operation::CudnnAttention:
      return "cuDNN's attention";
    case Operation::CrossEntropy:
      return "cross-entropy";
    case Operation::OptimizerStep:
      return "the optimizer's step";
    case Operation::Graphs:
      return "CUDA graphs";
    case Operation::Norms:
      return "the gradient's norm";
  }
  return {};
}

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
    return Route::Reference;
  }
  if (is_gpu(device)) return is_gpu_route_enabled(operation) ? Route::Gpu : Route::Reference;
  return device.is_cpu() ? Route::Cpu : Route::Reference;
}

bool takes_cpu_route(std::initializer_list<at::Tensor> tensors) {
  // Only the GPU's routes can be switched off, so any operation would do.
  return route_for(Operation::Linear, tensors) == Route::Cpu;
}

bool takes_gpu_route(Operation operation, c10::Device device) {
  return KernelScope::current() == Kernels::Fused && is_gpu(device) &&
         is_gpu_route_enabled(operation);
}

void disable_gpu_route(Operation operation, std::string_view problem) {
  if ((disabled_routes.fetch_or(bit_of(operation)) & bit_of(operation)) != 0) return;
  log::warning("the GPU's route for {} {}; going on with a slower one", name_of(operation),
               problem);
}

bool is_gpu_route_enabled(Operation operation) {
  return (disabled_routes & bit_of(operation)) == 0;
}

void enable_all_gpu_routes() { disabled_routes = 0; }

GraphScope::GraphScope(bool is_on) : was_on_(std::exchange(graphs_are_on, is_on)) {}

GraphScope::~GraphScope() { graphs_are_on = was_on_; }

bool GraphScope::is_on() { return graphs_are_on; }

NoFallback::NoFallback() { ++no_fallback_scopes; }

NoFallback::~NoFallback() { --no_fallback_scopes; }

void disable_or_rethrow(Operation operation) {
  try {
    throw;
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    if (no_fallback_scopes > 0) throw;
    disable_gpu_route(operation, "failed: " + detail::message_of());
  }
}

}  // namespace tactus::ops
