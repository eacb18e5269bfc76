#include "tactus/nn/mlp.h"

#include <ATen/ops/tensor.h>

#include "distributed/tensor_parallel.h"
#include "tactus/core/errors.h"
#include "tactus/ops/activation.h"

namespace tactus::nn {

Mlp::Mlp(const Scope& scope, std::int64_t width, const MlpOptions& options)
    : options_(options), scope_(scope.parent_of(options.inputs.at(0))) {
  const std::int64_t count = std::ssize(options.inputs);
  if (count > inner_parts()) throw Error("an MLP has one input Linear, or two if it is gated");
  for (const std::string& path : options.inputs) {
    inputs_.push_back(
        scope.linear(path, width, inner_parts() * options.inner_width / count, options.has_bias));
  }
  output_ = scope.with_deviation(options.output_deviation.value_or(scope.initializer().deviation))
                .linear(options.output, options.inner_width, width, options.has_bias);
}

std::function<at::Tensor()> Mlp::widen(const at::Tensor& x, Pass& pass) const {
  ops::Dropout dropout =
      options_.dropout > 0 ? pass.next_dropout(scope_.module(), options_.dropout) : ops::Dropout();
  if (first_unit_ > 0) dropout = dropout.from_column(at::tensor(first_unit_));
  return [product = Linear::product(inputs_, x), dropout, kind = options_.activation] {
    return ops::dropout(ops::activate(product.values, product.bias, kind), dropout);
  };
}

void Mlp::add_gate(bool begins_open) {
  if (ops::is_gated(options_.activation)) return;
  if (options_.activation != ops::Nonlinearity::Gelu) {
    throw InputError("only the exact GELU can be gated");
  }
  options_.activation = ops::Nonlinearity::Geglu;
  inputs_.push_back(
      scope_.linear("linear", output_->out_features(), options_.inner_width, options_.has_bias));
  if (begins_open) inputs_.back()->set_constant(1);
}

void Mlp::split(const TensorGroup& group) {
  const std::vector<std::int64_t> sections(inner_parts() / inputs_.size(), options_.inner_width);
  for (const std::shared_ptr<Linear>& input : inputs_) input->split_outputs(group, sections);
  output_->split_inputs(group);
  first_unit_ = group->share_of(options_.inner_width).first;
}

double Mlp::products() const {
  return static_cast<double>((inner_parts() + 1) * output_->out_features() * options_.inner_width);
}

}  // namespace tactus::nn
