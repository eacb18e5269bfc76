#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <type_traits>

// Which implementation an operation takes.
namespace tactus::ops {

/// Each has a route on the GPU that can be switched off by itself.
enum class Operation : std::uint8_t {
  Linear,
  Dropout,
  Activation,
  LayerNorm,
  RmsNorm,
  Rotary,
  Attention,
  AlibiAttention,
  FlashAttention,
  CudnnAttention,
  CrossEntropy,
  OptimizerStep,
  Graphs,
  Norms,
};
enum class Route : std::uint8_t { Reference, Cpu, Gpu };

/// The reference, unless the fused kernels are chosen and can take all of these tensors that are
/// defined.
Route route_for(Operation operation, std::initializer_list<at::Tensor> tensors);
/// The same for an operation that leaves a GPU's work to LibTorch.
bool takes_cpu_route(std::initializer_list<at::Tensor> tensors);
/// Whether the device is a GPU, the fused kernels are chosen, and this route has not failed.
bool takes_gpu_route(Operation operation, c10::Device device);

/// Switches an operation's GPU route off for the rest of the process. The first time, it warns that
/// the route `problem`, as in "failed: ...".
void disable_gpu_route(Operation operation, std::string_view problem);
bool is_gpu_route_enabled(Operation operation);
void enable_all_gpu_routes();

/// Sets `run.cuda_graphs` for this thread until the end of the scope.
class GraphScope {
 public:
  explicit GraphScope(bool is_on);
  GraphScope(const GraphScope&) = delete;
  GraphScope& operator=(const GraphScope&) = delete;
  ~GraphScope();

  static bool is_on();

 private:
  bool was_on_;
};

/// In its scope, this thread's try_gpu_route() lets every failure through.
class NoFallback {
 public:
  NoFallback();
  NoFallback(const NoFallback&) = delete;
  NoFallback& operator=(const NoFallback&) = delete;
  ~NoFallback();
};

/// For a catch block: disables the route, or rethrows if memory ran out, since a smaller microbatch
/// is the cure for that.
void disable_or_rethrow(Operation operation);

/// The result of `work`, or nothing if it failed and the caller is to take a plainer route.
template <class Work>
std::optional<std::invoke_result_t<Work>> try_gpu_route(Operation operation, const Work& work) {
  try {
    return work();
  } catch (const std::exception&) {
    disable_or_rethrow(operation);
    return std::nullopt;
  }
}

}  // namespace tactus::ops
