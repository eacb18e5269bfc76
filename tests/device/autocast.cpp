// CUDA's autocast, from LibTorch's own lists. The CPU's lists differ: they leave softmax, the norms
// and sums in 16 bits.
#include <ATen/autocast_mode.h>
#include <torch/library.h>

#include <algorithm>
#include <initializer_list>

#include "device/boxed.h"
#include "device/memory.h"
#include "emulator/call_observer.h"

namespace tactus::test {
namespace {

using at::autocast::CastPolicy;

at::ScalarType type_by(CastPolicy policy, std::span<const c10::IValue> arguments) {
  if (policy == CastPolicy::fp32) return at::kFloat;
  at::ScalarType type = at::autocast::get_autocast_dtype(kTestDeviceType);
  if (policy == CastPolicy::lower_precision_fp) return type;
  for (const at::Tensor& each : tensors_in(c10::ArrayRef(arguments.data(), arguments.size()))) {
    type = at::autocast::prioritize(type, each, kTestDeviceType);
  }
  return type;
}

template <CastPolicy kPolicy>
void cast_and_call(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard once(c10::DispatchKey::AutocastPrivateUse1);
  const std::span<c10::IValue> arguments = arguments_on(*stack, op);
  if constexpr (kPolicy == CastPolicy::fp32_set_opt_dtype) {
    c10::IValue& type = arguments[op.schema().argumentIndexWithName("dtype").value_or(0)];
    if (type.isNone() && at::autocast::is_eligible(arguments[0].toTensor(), kTestDeviceType)) {
      type = at::kFloat;
    }
  } else {
    change_tensors(arguments, [type = type_by(kPolicy, arguments)](const at::Tensor& each) {
      return at::autocast::cached_cast(type, each, kTestDeviceType);
    });
  }
  op.callBoxed(stack);
}

void refuse_autocast(const c10::OperatorHandle& op, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK(false, op.operator_name(), " is unsafe to autocast");
}

template <CastPolicy kPolicy>
void cast_by(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* const name : names) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<cast_and_call<kPolicy>>());
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-throwing-static-initialization, readability-identifier-naming)
TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, AutocastPrivateUse1, library) {
#define TACTUS_NAME(name, ...) (#name __VA_OPT__("." #__VA_ARGS__)),
  cast_by<CastPolicy::lower_precision_fp>(library, {AT_FORALL_LOWER_PRECISION_FP(TACTUS_NAME)});
  cast_by<CastPolicy::fp32>(library, {AT_FORALL_FP32(TACTUS_NAME)});
  cast_by<CastPolicy::fp32_set_opt_dtype>(library, {AT_FORALL_FP32_SET_OPT_DTYPE(TACTUS_NAME)});
  cast_by<CastPolicy::promote>(library, {AT_FORALL_PROMOTE(TACTUS_NAME)});
#undef TACTUS_NAME
  cast_by<CastPolicy::fp32>(library, {"norm.Scalar", "norm.ScalarOpt_dim"});
  library.impl("binary_cross_entropy",
               torch::CppFunction::makeFromBoxedFunction<refuse_autocast>());
}
// NOLINTEND(bugprone-throwing-static-initialization, readability-identifier-naming)

}  // namespace tactus::test
