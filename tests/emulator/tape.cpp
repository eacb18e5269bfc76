#include "emulator/tape.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/grad_mode.h>

namespace tactus::test {
namespace {

// A graph knows a tensor by its memory, whatever becomes of the tensor itself.
c10::IValue memory_of(const c10::IValue& value) {
  if (value.isTensor() && value.toTensor().defined()) return value.toTensor().tensor_data();
  if (!value.isTensorList()) return value;
  std::vector<at::Tensor> tensors = value.toTensorVector();
  for (at::Tensor& each : tensors) each = each.tensor_data();
  return tensors;
}

}  // namespace

void Tape::record(const LibraryCall& call) {
  std::vector<at::Tensor> outputs = tensors_in(call.results);
  for (at::Tensor& each : outputs) {
    memory_.push_back(each.storage());
    each = each.tensor_data();
  }
  if (!call.computes()) return;

  std::vector<c10::IValue> arguments = call.arguments;
  for (c10::IValue& each : arguments) each = memory_of(each);
  record([op = c10::Dispatcher::singleton().findSchemaOrThrow(call.op.name.c_str(),
                                                              call.op.overload_name.c_str()),
          autocast = c10::impl::tls_local_dispatch_key_set(), arguments, outputs] {
    torch::jit::Stack stack = arguments;
    {
      const c10::impl::ForceDispatchKeyGuard as_recorded(autocast);
      op.callBoxed(stack);
    }
    const std::vector<at::Tensor> results = tensors_in(stack);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!results.at(i).is_alias_of(outputs[i])) outputs[i].copy_(results[i]);
    }
  });
}

void Tape::replay() const {
  const CallObserver::Pause pause;
  const at::NoGradGuard no_gradients;
  for (const auto& launch : launches_) launch();
}

}  // namespace tactus::test
