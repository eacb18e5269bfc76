// The operations that the device does itself: those that allocate, copy and make views.
#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <torch/library.h>

#include "device/host_views.h"
#include "device/memory.h"
#include "device/test_device.h"

namespace tactus::test {
namespace {

constexpr c10::DispatchKeySet kDeviceKeys(c10::DispatchKey::PrivateUse1);

at::Tensor device_empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type,
                        std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                        std::optional<bool> is_pinned, std::optional<at::MemoryFormat> format) {
  TORCH_CHECK(!is_pinned.value_or(false), "Only dense CPU tensors can be pinned");
  return at::detail::empty_generic(sizes, &device_allocator(), kDeviceKeys,
                                   c10::dtype_or_default(type), format);
}

at::Tensor device_empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides,
                                std::optional<at::ScalarType> type,
                                std::optional<at::Layout> /*layout*/,
                                std::optional<at::Device> /*device*/,
                                std::optional<bool> is_pinned) {
  TORCH_CHECK(!is_pinned.value_or(false), "Only dense CPU tensors can be pinned");
  return at::detail::empty_strided_generic(sizes, strides, &device_allocator(), kDeviceKeys,
                                           c10::dtype_or_default(type));
}

at::Tensor device_copy(const at::Tensor& from, const at::Tensor& to, bool non_blocking) {
  const at::NoGradGuard no_gradients;
  const CallObserver::Pause pause;
  TestDevice& device = TestDevice::current();
  if (from.is_cpu()) ++device.traffic().uploads;
  if (to.is_cpu()) device.traffic().downloaded_bytes += from.nbytes();
  if (from.is_cpu() || to.is_cpu()) {
    const bool is_queued = non_blocking && (from.is_cpu() ? from : to).is_pinned();
    if (!is_queued) device.synchronize();
    if (is_queued && to.is_cpu()) {
      device.queue_download(to, host_view(from));
      return to;
    }
  }
  HostViews views;
  views.to_host(to).copy_(views.to_host(from));
  return to;
}

void record_stream(at::Tensor& /*tensor*/, at::Stream /*stream*/) {}

// So that Module::to() can move a parameter in place, as it can to CUDA.
bool can_take_data_of(const at::Tensor& /*tensor*/, const at::Tensor& /*other*/) { return true; }

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization, readability-identifier-naming)
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", &device_empty);
  library.impl("empty_strided", &device_empty_strided);
  library.impl("_copy_from", &device_copy);
  library.impl("record_stream", &record_stream);
  library.impl("_has_compatible_shallow_copy_type", &can_take_data_of);
  library.impl("view", &at::native::view);
  library.impl("as_strided", &at::native::as_strided_tensorimpl);
  library.impl("_reshape_alias", &at::native::_reshape_alias);
}

}  // namespace tactus::test
