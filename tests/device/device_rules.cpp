#include "device/device_rules.h"

#include <ATen/Context.h>

#include <algorithm>
#include <set>

#include "emulator/call_observer.h"

namespace tactus::test {
namespace {

// As in x[indices].
bool are_indices(const c10::Argument& argument, const c10::IValue& value) {
  return argument.name() == "indices" && value.isList();
}

// A tensor of no dimensions, which a kernel then gets by value.
bool takes_cpu_scalar(const c10::OperatorHandle& op, const c10::Argument& argument) {
  static const std::set<std::string_view> fills = {"fill_", "masked_fill_", "index_fill_",
                                                   "_index_put_impl_"};
  if (argument.alias_info() != nullptr) return false;
  if (fills.contains(name_of(op))) return argument.name().starts_with("value");
  return op.hasTag(at::Tag::pointwise);
}

}  // namespace

void check_devices(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const c10::Argument& argument = op.schema().arguments()[i];
    const c10::IValue& value = arguments[i];
    TORCH_CHECK(!value.isGenerator() || !value.toGenerator().device().is_cpu(), op.operator_name(),
                " on the test device was given a generator of the CPU");
    if (are_indices(argument, value)) continue;
    for (const at::Tensor& tensor : tensors_in(value)) {
      TORCH_CHECK(
          tensor.is_privateuseone() || (tensor.dim() == 0 && takes_cpu_scalar(op, argument)),
          "Expected all tensors to be on the same device, but '", argument.name(), "' of ",
          op.operator_name(), " is on ", tensor.device(), ", and others are on the test device");
    }
  }
}

void check_determinism(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments) {
  if (name_of(op) == "cumsum" && arguments[0].toTensor().is_floating_point()) {
    at::Context::alertNotDeterministic("cumsum of floats on the test device");
  }
}

bool makes_host_wait(const c10::OperatorHandle& op, std::span<const c10::IValue> arguments) {
  static const std::set<std::string_view> readers = {"_local_scalar_dense",
                                                     "equal",
                                                     "nonzero",
                                                     "masked_select",
                                                     "bincount",
                                                     "_unique",
                                                     "_unique2",
                                                     "unique_dim",
                                                     "unique_consecutive"};
  if (readers.contains(name_of(op))) return true;
  // Unless it is told the size of its result.
  if (name_of(op) == "repeat_interleave") return arguments.back().isNone();
  const auto is_mask_or_on_cpu = [](const at::Tensor& index) {
    return index.scalar_type() == at::kBool || index.is_cpu();
  };
  return arguments.size() > 1 && are_indices(op.schema().arguments()[1], arguments[1]) &&
         std::ranges::any_of(tensors_in(arguments[1]), is_mask_or_on_cpu);
}

}  // namespace tactus::test
