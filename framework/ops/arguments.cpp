#include "ops/arguments.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "ops/cpu/conversion.h"
#include "tactus/core/errors.h"

namespace tactus::ops {
namespace {

std::string shape_text(at::IntArrayRef shape) {
  std::vector<std::string> sizes;
  for (const auto size : shape) sizes.push_back(size == kAnySize ? "any" : std::to_string(size));
  return "[" + detail::join(sizes, ", ") + "]";
}

}  // namespace

void expect_shape(std::string_view operation, std::string_view argument, const at::Tensor& tensor,
                  at::IntArrayRef shape) {
  const auto fits = [](std::int64_t wanted, std::int64_t size) {
    return wanted == kAnySize || wanted == size;
  };
  if (tensor.defined() && std::ranges::equal(shape, tensor.sizes(), fits)) return;
  throw Error(std::format("{}: expected {} of shape {}, got {}", operation, argument,
                          shape_text(shape),
                          tensor.defined() ? shape_text(tensor.sizes()) : "no tensor"));
}

at::Tensor rounded_to_bf16(const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kBFloat16) return tensor;
  at::Tensor rounded = tensor.new_empty_strided(tensor.sizes(), tensor.strides(), at::kBFloat16);
  cpu::convert(mixed(tensor), mixed(rounded));
  return rounded;
}

}  // namespace tactus::ops
