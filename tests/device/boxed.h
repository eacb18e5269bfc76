#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/ivalue.h>
#include <ATen/core/stack.h>

#include <span>

// For kernels that serve many operations, and so get their arguments on a stack.
namespace tactus::test {

inline std::span<c10::IValue> arguments_on(torch::jit::Stack& stack,
                                           const c10::OperatorHandle& op) {
  return std::span(stack).last(op.schema().arguments().size());
}

inline std::span<c10::IValue> results_on(torch::jit::Stack& stack, const c10::OperatorHandle& op) {
  return std::span(stack).last(op.schema().returns().size());
}

/// Without "aten::" and the overload.
inline std::string_view name_of(const c10::OperatorHandle& op) {
  const std::string_view name = op.operator_name().name;
  return name.substr(name.rfind(':') + 1);
}

/// Replaces each defined tensor, those in lists too. The caller's lists stay as they are.
template <class Change>
void change_tensors(std::span<c10::IValue> values, const Change& change) {
  for (c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) {
      value = change(value.toTensor());
    } else if (value.isTensorList() || value.isOptionalTensorList()) {
      const c10::impl::GenericList changed(value.toList().elementType());
      for (c10::IValue each : value.toListRef()) {
        if (each.isTensor() && each.toTensor().defined()) each = change(each.toTensor());
        changed.push_back(std::move(each));
      }
      value = changed;
    }
  }
}

}  // namespace tactus::test
