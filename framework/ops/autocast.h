#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include "tactus/ops/kernels.h"

namespace tactus::ops {

/// Until the end of the scope, this thread's matrix products on a kind of device are in a
/// precision, while weights and sums stay in fp32.
class AutocastScope {
 public:
  AutocastScope(c10::DeviceType device, Precision precision);
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): it restores settings that were valid
  ~AutocastScope();

  static Precision current(c10::DeviceType device);

 private:
  c10::DeviceType device_;
  Precision previous_;
  bool was_caching_;
};

at::ScalarType scalar_type_of(Precision precision);

/// For an operation that chooses its own types.
struct NoAutocast {
  c10::impl::ExcludeDispatchKeyGuard guard{c10::autocast_dispatch_keyset};
};

/// In fp32 if it is in bf16 or fp16; otherwise, and if undefined, as it is.
inline at::Tensor widened(const at::Tensor& tensor) {
  return tensor.defined() && tensor.element_size() < 4 ? tensor.to(at::kFloat) : tensor;
}

}  // namespace tactus::ops
