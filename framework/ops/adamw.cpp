#include "ops/adamw.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "ops/arguments.h"
#include "ops/cpu/kernels.h"
#include "ops/cuda/operations.h"
#include "ops/gpu.h"
#include "ops/routing.h"

namespace tactus::ops {
namespace {

double bias_correction(double beta, const AdamWStep& step) {
  return step.bias_correction ? 1 - std::pow(beta, static_cast<double>(step.number)) : 1;
}

void reference(const at::Tensor& weight, const at::Tensor& gradient, const at::Tensor& mean,
               const at::Tensor& variance, const AdamWStep& step) {
  const at::Tensor scaled = gradient * step.gradient_scale;
  mean.lerp_(scaled, 1 - step.beta1);
  variance.mul_(step.beta2).addcmul_(scaled, scaled, 1 - step.beta2);
  const at::Tensor denominator =
      (variance / bias_correction(step.beta2, step)).sqrt() + step.epsilon;
  weight.mul_(1 - step.shrinkage)
      .addcdiv_(mean, denominator, -step.lr / bias_correction(step.beta1, step));
}

UpdateFactors<float> factors_of(const AdamWStep& step) {
  const auto narrow = [](double value) { return static_cast<float>(value); };
  return {.gradient_scale = narrow(step.gradient_scale),
          .beta1 = narrow(step.beta1),
          .one_minus_beta1 = narrow(1 - step.beta1),
          .beta2 = narrow(step.beta2),
          .one_minus_beta2 = narrow(1 - step.beta2),
          .epsilon = narrow(step.epsilon),
          .decay = narrow(1 - step.shrinkage),
          .step_size = narrow(step.lr / bias_correction(step.beta1, step)),
          .variance_correction = narrow(1 / std::sqrt(bias_correction(step.beta2, step)))};
}

// LibTorch takes tensors of one type in a launch, and would give the norms of bf16 in bf16.
at::Tensor norms_by_library(const std::vector<at::Tensor>& tensors) {
  std::map<at::ScalarType, std::vector<std::size_t>> places_by_type;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    places_by_type[tensors[i].scalar_type()].push_back(i);
  }
  std::vector<at::Tensor> norms(tensors.size());
  for (const auto& [type, places] : places_by_type) {
    std::vector<at::Tensor> alike;
    alike.reserve(places.size());
    for (const std::size_t i : places) alike.push_back(tensors[i]);
    alike = at::_foreach_norm(alike, 2, at::promote_types(type, at::kFloat));
    for (std::size_t i = 0; i < places.size(); ++i) norms[places[i]] = alike[i];
  }
  return at::stack(norms);
}

}  // namespace

void adamw(const at::Tensor& weight, const at::Tensor& gradient, const at::Tensor& mean,
           const at::Tensor& variance, const AdamWStep& step) {
  expect_shape("adamw", "gradient", gradient, weight.sizes());
  expect_shape("adamw", "mean", mean, weight.sizes());
  expect_shape("adamw", "variance", variance, weight.sizes());
  const at::NoGradGuard no_grad;
  if (route_for(Operation::OptimizerStep, {weight, gradient, mean, variance}) == Route::Cpu &&
      weight.scalar_type() == at::kFloat && weight.is_contiguous() && mean.is_contiguous() &&
      variance.is_contiguous()) {
    cpu::adamw({floats(weight), floats(gradient.contiguous()), floats(mean), floats(variance),
                weight.numel()},
               factors_of(step));
  } else {
    reference(weight, gradient, mean, variance, step);
  }
}

double sum_of_squares(const at::Tensor& tensor) {
  if (route_for(Operation::OptimizerStep, {tensor}) != Route::Cpu) {
    return tensor.to(at::kFloat).square().sum(at::kDouble).item<double>();
  }
  return cpu::sum_of_squares(elements(for_cpu_kernels(tensor)), tensor.numel());
}

at::Tensor squared_norms(const std::vector<at::Tensor>& tensors, c10::Device device) {
  if (tensors.empty()) return at::zeros({0}, at::device(device).dtype(at::kDouble));
  // Like the graphs, this kernel has not run on a GPU, so it shares their switch.
  const auto fits = [](const at::Tensor& each) {
    return route_for(Operation::Norms, {each}) == Route::Gpu;
  };
  if (GraphScope::is_on() && std::ranges::all_of(tensors, fits)) {
    const auto on_gpu = [&] { return cuda::squared_norms(tensors); };
    if (const auto squares = try_gpu_route(Operation::Norms, on_gpu)) return *squares;
  }
  if (is_gpu(device)) return norms_by_library(tensors).to(at::kDouble).square();
  std::vector<double> squares;
  squares.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) squares.push_back(sum_of_squares(tensor));
  return at::tensor(squares, at::kDouble);
}

}  // namespace tactus::ops
