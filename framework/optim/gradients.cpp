#include "tactus/optim/gradients.h"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include <algorithm>
#include <utility>

#include "distributed/parallelism.h"
#include "ops/adamw.h"
#include "ops/gpu.h"

namespace tactus {
namespace {

std::vector<at::Tensor> gradients_in(const TensorMap& parameters) {
  std::vector<at::Tensor> gradients;
  for (const auto& [name, parameter] : parameters) {
    if (parameter.grad().defined()) gradients.push_back(parameter.grad());
  }
  return gradients;
}

// The places in `all` of the parameters that `wanted` accepts.
template <class Predicate>
at::Tensor places_of(const TensorMap& all, c10::Device device, const Predicate& wanted) {
  std::vector<std::int64_t> places;
  std::int64_t place = 0;
  for (const auto& [name, parameter] : all) {
    if (wanted(name, parameter)) places.push_back(place);
    ++place;
  }
  return ops::upload(at::tensor(places, at::kLong), device);
}

}  // namespace

Gradients::Gradients(TensorMap parameters, Combine combine)
    : parameters_(std::move(parameters)),
      device_(parameters_.empty() ? c10::kCPU : parameters_.begin()->second.device()),
      combine_(std::move(combine)),
      scale_(at::ones({}, at::kDouble)) {}

Gradients::Gradients(TensorMap parameters, const detail::Parallelism& parallelism)
    : Gradients(std::move(parameters)) {
  if (parallelism.gradients().empty()) return;
  parallelism_ = &parallelism;
  std::vector<std::string> names;
  for (const auto& [name, parameter] : parameters_) names.push_back(name);
  combine_ = [&parallelism, names](const at::Tensor& squares) {
    parallelism.gradients().add_up(names, squares);
  };
}

at::Tensor Gradients::squares_of(const TensorMap& parameters) const {
  if (!shared_squares_.defined()) return ops::squared_norms(gradients_in(parameters), device_);
  const auto is_wanted = [&](const std::string& name, const at::Tensor&) {
    return parameters.contains(name);
  };
  return shared_squares_.index_select(0, places_of(parameters_, device_, is_wanted));
}

at::Tensor Gradients::norm_on_device() const {
  const at::Tensor squares = shared_squares_.defined() ? shared_squares_ : squares_of(parameters_);
  latest_ = {.unscaled_norm = squares.sum().sqrt()};
  for (const at::Tensor& gradient : gradients_in(parameters_)) {
    latest_.gradients.emplace_back(gradient, gradient._version());
  }
  return latest_.unscaled_norm * scale_.abs();
}

at::Tensor Gradients::latest_norm_on_device() const {
  const auto is_unchanged = [](const at::Tensor& gradient, const auto& measured) {
    return gradient.is_same(measured.first) && gradient._version() == measured.second;
  };
  const bool is_current =
      latest_.unscaled_norm.defined() &&
      std::ranges::equal(gradients_in(parameters_), latest_.gradients, is_unchanged);
  return is_current ? latest_.unscaled_norm * scale_.abs() : norm_on_device();
}

double Gradients::norm_of(const TensorMap& parameters) const {
  return (squares_of(parameters).sum().sqrt() * scale_.abs()).item<double>();
}

at::Tensor Gradients::pending_scale_on_device() const { return ops::upload(scale_, device_); }

void Gradients::apply_scale() {
  const at::Tensor scale = pending_scale_on_device().to(at::kFloat);
  std::vector<at::Tensor> others;
  for (const at::Tensor& gradient : gradients_in(parameters_)) {
    if (gradient.scalar_type() == at::kBFloat16 && gradient.dim() > 0) {
      gradient.mul_(scale.view({1}));  // without a dimension, the scale itself would be rounded
    } else {
      others.push_back(gradient);
    }
  }
  if (!others.empty()) at::_foreach_mul_(others, scale);
  scale_ = at::ones({}, at::kDouble);
}

void Gradients::edit(const Edit& edit) {
  const at::NoGradGuard no_gradients;
  apply_scale();
  for (const auto& [name, parameter] : parameters_) {
    if (!parameter.grad().defined()) continue;
    if (parallelism_ == nullptr || !parallelism_->gradients().divides(name)) {
      edit(parameter, parameter.grad());
      continue;
    }
    const at::Tensor whole = parallelism_->gradients().whole(name, parameter.grad());
    edit(parallelism_->weights().whole(name, parameter), whole);
    parallelism_->gradients().copy_into(name, parameter.grad(), whole);
  }
  measure_shares();
}

void Gradients::edit_elements(const std::function<void(const at::Tensor& gradient)>& edit) {
  const at::NoGradGuard no_gradients;
  apply_scale();
  std::ranges::for_each(gradients_in(parameters_), edit);
  measure_shares();
}

void Gradients::measure_shares() {
  latest_ = {};
  if (!combine_) return;
  const auto is_held = [](const std::string&, const at::Tensor& parameter) {
    return parameter.grad().defined();
  };
  shared_squares_ = at::zeros({std::ssize(parameters_)}, at::device(device_).dtype(at::kDouble))
                        .index_copy(0, places_of(parameters_, device_, is_held),
                                    ops::squared_norms(gradients_in(parameters_), device_));
  combine_(shared_squares_);
}

void Gradients::forget_scale() {
  latest_ = {};
  if (shared_squares_.defined()) shared_squares_ = shared_squares_ * scale_.square();
  scale_ = at::ones({}, at::kDouble);
}

void Gradients::clear() {
  for (const auto& [name, parameter] : parameters_) parameter.mutable_grad().reset();
  shared_squares_.reset();
  forget_scale();
}

}  // namespace tactus
