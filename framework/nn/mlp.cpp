#include "tactus/nn/mlp.h"

#include <utility>

#include "tactus/ops/gelu.h"

namespace tactus::nn {

Mlp::Mlp(const Scope& scope, std::int64_t width, const MlpOptions& options)
    : options_(options),
      scope_(scope.parent_of(options.input)),
      inputs_{scope.linear(options.input, width, (options.is_gated ? 2 : 1) * options.inner_width,
                           options.has_bias)},
      output_(scope.with_deviation(options.output_deviation.value_or(scope.initializer().deviation))
                  .linear(options.output, options.inner_width, width, options.has_bias)) {}

std::function<at::Tensor()> Mlp::widen(const at::Tensor& x, Pass& pass) const {
  const ops::Dropout dropout =
      dropout_sites() > 0 ? pass.next_dropout(scope_.module(), options_.dropout) : ops::Dropout();
  return [product = Linear::product(inputs_, x), dropout,
          activate = options_.is_gated ? ops::bias_geglu : ops::bias_gelu] {
    return ops::dropout(activate(product.values, product.bias), dropout);
  };
}

void Mlp::add_gate(bool begins_open) {
  if (std::exchange(options_.is_gated, true)) return;
  inputs_.push_back(
      scope_.linear("linear", output_->out_features(), options_.inner_width, options_.has_bias));
  if (begins_open) inputs_.back()->set_constant(1);
}

double Mlp::products() const {
  return static_cast<double>((options_.is_gated ? 3 : 2) * output_->out_features() *
                             options_.inner_width);
}

}  // namespace tactus::nn
