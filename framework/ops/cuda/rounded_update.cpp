#include <ATen/ATen.h>

#include <cmath>

#include "ops/cuda/launching.h"
#include "ops/update_routes.h"

namespace tactus::ops::cuda {
namespace {

static_assert(kMostUpdatedBoxes == RoundedUpdate::kMostBoxes && sizeof(RoundedUpdate) <= 4096);

MixedArray array_of(const at::Tensor& tensor) {
  return {data<void>(tensor), tensor.defined() && tensor.scalar_type() == at::kBFloat16};
}

bool has_aligned_rows(const RoundedUpdate::Entry& entry) {
  const auto is_aligned = [&](const MixedArray& array) {
    return reinterpret_cast<std::uintptr_t>(array.address) % 16 == 0;
  };
  return entry.box.offset % kPack == 0 && (entry.box.rows == 1 || entry.box.stride % kPack == 0) &&
         std::ranges::all_of(std::array{entry.weight, entry.gradient, entry.mean, entry.variance},
                             is_aligned);
}

at::Tensor as_type_if_defined(const at::Tensor& tensor, at::ScalarType type) {
  return tensor.defined() ? tensor.to(type) : tensor;
}

}  // namespace

void rounded_update(std::span<const UpdatedBox> parts, const UpdateOptions& options,
                    const StepScale& scale) {
  const at::Tensor factor = as_type_if_defined(scale.on_device, at::kDouble);
  const at::Tensor skip = as_type_if_defined(scale.skip, at::kBool);
  RoundedUpdate kernel{.shape = {0, RoundedUpdate::kRunsInChunk * kPack},
                       .factors = factors_of(options, scale),
                       .log_beta1 = static_cast<float>(std::log(options.beta1)),
                       .log_beta2 = static_cast<float>(std::log(options.beta2)),
                       .scale = data<double>(factor),
                       .skip = data<bool>(skip),
                       .count = 0,
                       .entries = {}};
  for (const auto& [tensors, box] : parts) {
    RoundedUpdate::Entry& entry = kernel.entries.at(kernel.count++);
    entry = {.weight = array_of(tensors->weight),
             .gradient = array_of(tensors->gradient),
             .mean = array_of(tensors->mean),
             .variance = array_of(tensors->variance),
             .steps = data<float>(tensors->steps),
             .box = box,
             .key = tensors->rounding.key.bits(),
             .first_chunk = static_cast<std::int32_t>(kernel.shape.rows),
             .is_aligned = false};
    entry.is_aligned = has_aligned_rows(entry);
    kernel.shape.rows +=
        divide_up(box.rows * divide_up(box.columns, kPack), RoundedUpdate::kRunsInChunk);
  }
  launch(parts.front().tensors->weight, kernel);
}

}  // namespace tactus::ops::cuda
