// The device computes with the CPU's kernels, on views of its memory. What those allocate for
// themselves is the host's, and only their results are counted as the device's.
#include <ATen/ATen.h>
#include <torch/library.h>

#include <algorithm>
#include <functional>

#include "device/device_rules.h"
#include "device/host_views.h"
#include "device/memory.h"
#include "device/runtime.h"
#include "device/test_device.h"
#include "ops/autocast.h"
#include "ops/generator.h"

namespace tactus::test {
namespace {

void run_cpu_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
}

// Some take a generator, and others draw through the operations that they call.
void run_drawing_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  at::Generator generator = host_generator(ops::generator_of(kTestDeviceType));
  if (const std::optional<int> place = op.schema().argumentIndexWithName("generator")) {
    c10::IValue& given = arguments_on(*stack, op)[*place];
    if (given.isGenerator()) generator = host_generator(given.toGenerator());
    given = generator;
  }
  const ops::OwnGenerator own(generator);
  const ops::SampleDropout suspended;
  run_cpu_kernel(op, stack);
}

// Most processors take a hundred times as long over a matmul in 16 bits. A GPU also sums in fp32.
void run_in_fp32(const c10::OperatorHandle& op, torch::jit::Stack* stack,
                 std::optional<at::ScalarType> result_type) {
  const std::span<c10::IValue> arguments = arguments_on(*stack, op);
  const bool has_out = op.schema().arguments().back().is_out();
  const at::Tensor out = has_out ? arguments.back().toTensor() : at::Tensor();
  const std::vector<at::Tensor> operands =
      tensors_in(c10::ArrayRef(arguments.data(), arguments.size() - (has_out ? 1 : 0)));
  const at::ScalarType type = operands.back().scalar_type();
  for (const at::Tensor& operand : operands) {
    // The term that is added may be in the result's type.
    const bool is_term = operands.size() == 3 && &operand == operands.data();
    TORCH_CHECK(operand.scalar_type() == type || (is_term && operand.scalar_type() == result_type),
                op.operator_name(), " expected operands of one type, but got ",
                operand.scalar_type(), " and ", type);
  }
  TORCH_CHECK(!has_out || out.scalar_type() == result_type.value_or(type), op.operator_name(),
              " cannot write to a tensor of ", out.scalar_type());

  change_tensors(arguments, [](const at::Tensor& each) {
    return each.is_floating_point() ? ops::widened(each) : each;
  });
  run_cpu_kernel(op, stack);
  change_tensors(results_on(*stack, op), [&](const at::Tensor& result) {
    if (!has_out) return result.to(result_type.value_or(type));
    return out.is_same(result) ? out : out.resize_(result.sizes()).copy_(result);
  });
}

void run_on_views(const c10::OperatorHandle& op, torch::jit::Stack* stack,
                  const std::function<void()>& kernel) {
  const std::span<c10::IValue> arguments = arguments_on(*stack, op);
  check_devices(op, arguments);
  check_determinism(op, arguments);
  if (makes_host_wait(op, arguments)) TestDevice::current().synchronize();

  HostViews views;
  change_tensors(arguments, [&](const at::Tensor& each) { return views.to_host(each); });
  for (c10::IValue& each : arguments) {
    if (each.isDevice()) each = c10::Device(c10::kCPU);
    if (each.isStorage()) each = views.to_host(each.toStorage());
  }
  {
    const ops::NoAutocast no_autocast;
    const CallObserver::Pause pause;
    kernel();
  }
  views.write_back();
  change_tensors(results_on(*stack, op),
                 [&](const at::Tensor& each) { return views.to_device(each); });
}

void any_operation(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const bool draws = op.hasTag(at::Tag::nondeterministic_seeded);
  run_on_views(op, stack, [&] { (draws ? run_drawing_kernel : run_cpu_kernel)(op, stack); });
}

void matmul(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  run_on_views(op, stack, [&] { run_in_fp32(op, stack, {}); });
}

// The overloads with an `out_dtype`, which the CPU lacks.
void matmul_to_type(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::span<c10::IValue> arguments = arguments_on(*stack, op);
  const auto place = stack->end() - std::ssize(arguments) +
                     op.schema().argumentIndexWithName("out_dtype").value_or(0);
  const at::ScalarType type = place->toScalarType();
  stack->erase(place);
  const c10::OperatorHandle plain = c10::Dispatcher::singleton().findSchemaOrThrow(
      op.operator_name().name.c_str(), op.schema().arguments().back().is_out() ? "out" : "");
  run_on_views(plain, stack, [&] { run_in_fp32(plain, stack, type); });
}

}  // namespace

// NOLINTBEGIN(bugprone-throwing-static-initialization, readability-identifier-naming)
TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<any_operation>());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using torch::CppFunction;
  for (const std::string name : {"mm", "addmm", "bmm", "baddbmm"}) {
    library.impl((name + ".out").c_str(), CppFunction::makeFromBoxedFunction<matmul>());
    for (const char* const overload : {".dtype", ".dtype_out"}) {
      library.impl((name + overload).c_str(), CppFunction::makeFromBoxedFunction<matmul_to_type>());
    }
  }
  for (const char* const name : {"convolution", "_convolution", "convolution_backward"}) {
    library.impl(name, CppFunction::makeFromBoxedFunction<matmul>());
  }
  // LibTorch would compose these of other operations, with temporaries that CUDA does not make.
  for (const char* const name : {"native_layer_norm", "native_group_norm"}) {
    library.impl(name, CppFunction::makeFromBoxedFunction<any_operation>());
  }
}
// NOLINTEND(bugprone-throwing-static-initialization, readability-identifier-naming)

}  // namespace tactus::test
