#include "ops/cuda/graph_pool.h"

#include "ops/gpu_emulator.h"

#if TACTUS_CUDA
#include <ATen/ATen.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <exception>
#include <vector>
#endif

namespace tactus::ops::cuda {

#if TACTUS_CUDA

struct GraphPool::OnCuda {
  // The loader's threads go on pinning memory during a capture, which the global mode would forbid.
  static constexpr cudaStreamCaptureMode kMode = cudaStreamCaptureModeThreadLocal;

  explicit OnCuda(c10::Device device)
      : stream(c10::cuda::getStreamFromPool(/*isHighPriority=*/false, device.index())) {}

  // Tensors pass between this stream and the caller's, so neither may run while the other does.
  void on_own_stream(const Work& work) const {
    const c10::cuda::CUDAStreamGuard guard(stream);
    c10::cuda::device_synchronize();
    try {
      work();
    } catch (...) {
      cudaDeviceSynchronize();
      throw;
    }
    c10::cuda::device_synchronize();
  }

  Work capture(const Work& work) const {
    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    on_own_stream([&] {
      std::exception_ptr failure;
      graph->capture_begin(pool, kMode);
      try {
        work();
      } catch (...) {
        failure = std::current_exception();
      }
      try {
        graph->capture_end();
      } catch (...) {
        if (!failure) failure = std::current_exception();
        recover_from(graph);
      }
      if (failure) std::rethrow_exception(failure);
    });
    return [graph] { graph->replay(); };
  }

  // If CUDA has invalidated a capture, capture_end() throws before it tells the allocators and the
  // generator that the capture is over. Training could not go on without graphs.
  void recover_from(const std::shared_ptr<at::cuda::CUDAGraph>& broken) const {
    // From LibTorch 2.11 on, the allocator of pinned memory still points to the graph.
    static auto& kept = *new std::vector<std::shared_ptr<at::cuda::CUDAGraph>>;
    kept.push_back(broken);
    cudaGetLastError();
    try {
      c10::cuda::CUDACachingAllocator::endAllocateToPool(stream.device_index(), pool);
    } catch (const c10::Error&) {  // capture_end() got that far
    }
    c10::cuda::CUDACachingAllocator::releasePool(stream.device_index(), pool);
    // Only a capture that ends well takes the generator out of its capturing state.
    const at::Tensor scratch = at::empty({1}, stream.device());
    at::cuda::CUDAGraph sound;
    sound.capture_begin({0, 0}, kMode);
    scratch.zero_();
    sound.capture_end();
  }

  c10::cuda::CUDAStream stream;
  at::cuda::MempoolId_t pool = at::cuda::graph_pool_handle();
};

GraphPool::GraphPool(c10::Device device)
    : cuda_(device.is_cuda() ? std::make_shared<OnCuda>(device) : nullptr) {}

#else

GraphPool::GraphPool(c10::Device /*device*/) {}

#endif

// NOLINTBEGIN(readability-convert-member-functions-to-static): only without CUDA
void GraphPool::warm_up(const Work& work) const {
#if TACTUS_CUDA
  if (cuda_) return cuda_->on_own_stream(work);
#endif
  work();
}

GraphPool::Work GraphPool::capture(const Work& work) const {
#if TACTUS_CUDA
  if (cuda_) return cuda_->capture(work);
#endif
  return GpuEmulator::required().capture(work);
}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace tactus::ops::cuda
