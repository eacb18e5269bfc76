#include "ops/reading.h"

#include <ATen/ATen.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <memory>

#include "ops/gpu.h"
#include "ops/gpu_emulator.h"

namespace tactus::ops {
namespace {

std::function<double()> download(const at::Tensor& scalar) {
  const at::Tensor copy =
      at::empty(scalar.sizes(), scalar.options().device(at::kCPU).pinned_memory(true));
  const auto done = std::make_shared<c10::Event>(scalar.device().type());
  copy.copy_(scalar.detach(), /*non_blocking=*/true);
  done->record(c10::impl::VirtualGuardImpl(scalar.device().type()).getStream(scalar.device()));
  return [copy, done] {
    done->synchronize();
    return copy.item<double>();
  };
}

}  // namespace

Reading::Reading(const at::Tensor& scalar) {
  if (!scalar.is_cpu()) {
    wait_ = download(scalar);
  } else if (is_gpu(scalar.device())) {
    wait_ = GpuEmulator::required().download(scalar);
  } else {
    value_ = scalar.item<double>();
  }
}

double Reading::value() const { return wait_ ? wait_() : value_; }

}  // namespace tactus::ops
