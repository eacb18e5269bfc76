#include "ops/stochastic_rounding.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/arguments.h"
#include "ops/cpu/kernels.h"
#include "ops/routing.h"
#include "ops/update_routes.h"

namespace tactus::ops {
namespace {

constexpr std::array kUpdatedArrays = {&UpdatedTensors::weight, &UpdatedTensors::gradient,
                                       &UpdatedTensors::mean, &UpdatedTensors::variance};

UpdatedTensors made_contiguous(UpdatedTensors tensors) {
  if (tensors.gradient.layout() != at::kStrided) tensors.gradient = tensors.gradient.to_dense();
  for (const auto array : kUpdatedArrays) {
    at::Tensor& tensor = tensors.*array;
    if (!tensor.defined()) continue;
    expect_shape("rounded_update", "gradient or moment", tensor, tensors.weight.sizes());
    tensor = tensor.contiguous();
  }
  return tensors;
}

void copy_back(const UpdatedTensors& given, const UpdatedTensors& dense, const StepScale& scale) {
  for (const auto array : kUpdatedArrays) {
    const at::Tensor& tensor = given.*array;
    if (tensor.is_same(dense.*array) || tensor.layout() != at::kStrided) continue;
    if (array != &UpdatedTensors::gradient || scale.on_device.defined()) tensor.copy_(dense.*array);
  }
}

// Rows that follow each other in both the part and the whole become one.
std::vector<Box> boxes_of(const UpdatedTensors& tensors) {
  std::vector<Box> boxes = tensors.rounding.boxes;
  if (boxes.empty()) boxes.push_back({1, tensors.weight.numel()});
  for (Box& box : boxes) {
    if (box.stride != box.columns || box.place_stride != box.columns) continue;
    box = {.rows = 1, .columns = box.rows * box.columns, .offset = box.offset, .place = box.place};
  }
  std::erase_if(boxes, [](const Box& box) { return box.rows == 0 || box.columns == 0; });
  return boxes;
}

Route route_of_update(const UpdatedTensors& tensors) {
  const bool has_fp16 = std::ranges::any_of(kUpdatedArrays, [&](const auto array) {
    return (tensors.*array).defined() && (tensors.*array).scalar_type() == at::kHalf;
  });
  if (has_fp16) return Route::Reference;
  return route_for(Operation::OptimizerStep,
                   {tensors.weight, tensors.gradient, tensors.mean, tensors.variance});
}

void update_on_cpu(const UpdatedBox& part, const UpdateOptions& options, const StepScale& scale) {
  if (scale.skip.defined() && scale.skip.item<bool>()) return;
  const UpdatedTensors& tensors = *part.tensors;
  UpdateFactors<float> factors = factors_of(options, scale);
  if (scale.on_device.defined()) factors.gradient_scale *= scale.on_device.item<float>();
  if (tensors.steps.defined()) {
    const auto steps = tensors.steps.item<double>();
    factors.step_size = static_cast<float>(options.lr / (1 - std::pow(options.beta1, steps)));
    factors.variance_correction =
        static_cast<float>(1 / std::sqrt(1 - std::pow(options.beta2, steps)));
  }
  cpu::rounded_update({elements(tensors.weight), elements(tensors.gradient), elements(tensors.mean),
                       elements(tensors.variance), part.box, tensors.rounding.key.bits(),
                       scale.on_device.defined()},
                      factors);
}

// A launch that fails has changed nothing, so the reference can take its boxes.
void update_on_gpu(std::span<const UpdatedBox> parts, const UpdateOptions& options,
                   const StepScale& scale) {
  while (!parts.empty()) {
    const auto some = parts.first(std::min(parts.size(), cuda::kMostUpdatedBoxes));
    parts = parts.subspan(some.size());
    const auto launch = [&] {
      cuda::rounded_update(some, options, scale);
      return true;
    };
    if (try_gpu_route(Operation::OptimizerStep, launch).has_value()) continue;
    for (const UpdatedBox& part : some) aten::rounded_update(part, options, scale);
  }
}

}  // namespace

UpdateFactors<float> factors_of(const UpdateOptions& options, const StepScale& scale) {
  const auto narrow = [](double value) { return static_cast<float>(value); };
  return {.gradient_scale = narrow(scale.on_host),
          .beta1 = narrow(options.beta1),
          .one_minus_beta1 = narrow(1 - options.beta1),
          .beta2 = narrow(options.beta2),
          .one_minus_beta2 = narrow(1 - options.beta2),
          .epsilon = narrow(options.epsilon),
          .decay = narrow(1 - options.shrinkage),
          .step_size = narrow(options.lr),
          .variance_correction = 1,
          .coupled_decay = narrow(options.coupled_decay),
          .rule = options.rule};
}

void rounded_update(std::span<const UpdatedTensors> all, const UpdateOptions& options,
                    const StepScale& scale) {
  const at::NoGradGuard no_gradients;
  std::vector<UpdatedTensors> dense;
  dense.reserve(all.size());
  for (const UpdatedTensors& tensors : all) dense.push_back(made_contiguous(tensors));

  std::vector<UpdatedBox> for_gpu;
  for (const UpdatedTensors& tensors : dense) {
    const Route route = route_of_update(tensors);
    for (const Box& box : boxes_of(tensors)) {
      const UpdatedBox part{&tensors, box};
      if (route == Route::Gpu) for_gpu.push_back(part);
      if (route == Route::Cpu) update_on_cpu(part, options, scale);
      if (route == Route::Reference) aten::rounded_update(part, options, scale);
    }
  }
  update_on_gpu(for_gpu, options, scale);
  for (std::size_t i = 0; i < all.size(); ++i) copy_back(all[i], dense[i], scale);
}

void add_rounded(const at::Tensor& sum, const at::Tensor& addend, RandomKey key) {
  const UpdatedTensors tensors{sum, addend, {key}};
  rounded_update({&tensors, 1}, {.lr = -1});
}

}  // namespace tactus::ops
