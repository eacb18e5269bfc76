#include "tactus/nn/scope.h"

#include <ATen/ops/zeros.h>

#include "core/strings.h"

namespace tactus::nn {

Scope Scope::operator/(const std::string& path) const {
  Scope scope = *this;
  for (const std::string& step : detail::split(path, '.')) {
    if (!scope.module_->named_children().contains(step)) {
      scope.module_->register_module(step, std::make_shared<torch::nn::Module>());
    }
    scope.module_ = scope.module_->named_children()[step].get();
    scope.name_ += (scope.name_.empty() ? "" : ".") + step;
  }
  return scope;
}

Scope Scope::parent_of(const std::string& path) const {
  const std::size_t dot = path.rfind('.');
  return dot == std::string::npos ? *this : *this / path.substr(0, dot);
}

Scope Scope::with_deviation(double deviation) const {
  Scope scope = *this;
  scope.initializer_.deviation = deviation;
  return scope;
}

Scope Scope::with_layout(WeightLayout layout) const {
  Scope scope = *this;
  scope.layout_ = layout;
  return scope;
}

std::shared_ptr<Linear> Scope::linear(const std::string& path, std::int64_t in, std::int64_t out,
                                      bool has_bias) const {
  return add<Linear>(path, in, out, has_bias, initializer_at(path), layout_);
}

std::shared_ptr<Norm> Scope::norm(const std::string& path, std::int64_t width,
                                  const NormOptions& options) const {
  if (path.empty()) return nullptr;
  if (options.is_rms) return add<RmsNorm>(path, width, options.epsilon, initializer_);
  return add<LayerNorm>(path, width, options, initializer_);
}

std::shared_ptr<Embedding> Scope::embedding(const std::string& path, std::int64_t rows,
                                            std::int64_t width,
                                            std::optional<std::int64_t> padding) const {
  return add<Embedding>(path, rows, width, padding, initializer_at(path));
}

std::shared_ptr<Embedding> Scope::positions(const std::string& path, std::int64_t rows,
                                            std::int64_t width,
                                            std::optional<std::int64_t> padding) const {
  return add<Embedding>(path, initializer_at(path).positions(rows, width, padding), padding);
}

at::Tensor Scope::bias(const std::string& path, std::int64_t size) const {
  return parent_of(path).module().register_parameter(last_step_of(path),
                                                     at::zeros({size}, initializer_.device));
}

}  // namespace tactus::nn
