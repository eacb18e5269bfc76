#include "tactus/ops/reading.h"

#include <ATen/ATen.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

namespace tactus::ops {

struct Reading::Transfer {
  explicit Transfer(const at::Tensor& scalar)
      : copy(at::empty(scalar.sizes(), scalar.options().device(at::kCPU).pinned_memory(true))),
        done(scalar.device().type()) {
    copy.copy_(scalar.detach(), /*non_blocking=*/true);
    done.record(c10::impl::VirtualGuardImpl(scalar.device().type()).getStream(scalar.device()));
  }

  at::Tensor copy;
  c10::Event done;
};

Reading::Reading(const at::Tensor& scalar) {
  if (scalar.is_cpu()) {
    value_ = scalar.item<double>();
  } else {
    transfer_ = std::make_shared<Transfer>(scalar);
  }
}

double Reading::value() const {
  if (!transfer_) return value_;
  transfer_->done.synchronize();
  return transfer_->copy.item<double>();
}

}  // namespace tactus::ops
