#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/arguments.h"
#include "ops/autocast.h"
#include "ops/cuda/launching.h"
#include "ops/cuda/operations.h"

namespace tactus::ops::cuda {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

static_assert(kWidestLayerNorm == kWidestTile);

// Few enough to keep the partial sums small.
constexpr std::int64_t kLayerNormBackwardBlocks = 1056;

// The first output is for the residual stream, and a second is the result for the next matmul.
enum class NormOutputs : std::uint8_t { Result, ResultTwice, SumAndResult };

// Calls `body` with the types of x and of the residual stream, which is either x's or fp32.
template <class Body>
void with_types(at::ScalarType x, at::ScalarType stream, const Body& body) {
  with_type(x, [&]<class X>(X own) { x == stream ? body(own, own) : body(own, float{}); });
}

struct FusedGpuLayerNorm : torch::autograd::Function<FusedGpuLayerNorm> {
  static variable_list forward(AutogradContext* context, const at::Tensor& x,
                               const std::optional<at::Tensor>& bias,
                               const std::optional<at::Tensor>& residual, const at::Tensor& weight,
                               const at::Tensor& shift, double epsilon, const Dropout& dropout,
                               at::ScalarType stream, NormOutputs outputs) {
    const bool gives_sum = outputs == NormOutputs::SumAndResult;
    const bool forks = outputs != NormOutputs::Result;
    const at::Tensor out = at::empty_like(x, stream);
    const bool is_apart = gives_sum || (forks && stream != x.scalar_type());
    const at::Tensor narrow = is_apart ? at::empty_like(x) : at::Tensor();
    const at::Tensor normalized = at::empty_like(x);
    const at::Tensor inverse_deviation = floats_like(x, {x.size(0)});
    with_types(x.scalar_type(), stream, [&]<class X, class S>(X, S) {
      launch(x, LayerNormForward<X, S>{{x.size(0), x.size(1), x.size(0), kWidestTile},
                                       data<X>(x),
                                       data<float>(bias.value_or(at::Tensor())),
                                       data<S>(residual.value_or(at::Tensor())),
                                       data<float>(weight),
                                       data<float>(shift),
                                       dropout.mask(),
                                       static_cast<float>(epsilon),
                                       data<X>(normalized),
                                       data<float>(inverse_deviation),
                                       gives_sum ? nullptr : data<S>(out),
                                       data<X>(narrow),
                                       gives_sum ? data<S>(out) : nullptr});
    });
    context->save_for_backward({normalized, inverse_deviation, weight, dropout.keys});
    context->saved_data["rate"] = dropout.rate;
    context->saved_data["has_bias"] = bias.has_value();
    context->saved_data["has_residual"] = residual.has_value();
    context->saved_data["stream"] = stream;
    context->saved_data["gives_sum"] = gives_sum;
    context->saved_data["trains"] =
        weight.requires_grad() || shift.requires_grad() || (bias && bias->requires_grad());
    context->set_materialize_grads(false);
    if (!forks) return {out};
    // Also where they share their memory they are two outputs, so that the kernel adds the
    // gradients.
    return {out, narrow.defined() ? narrow : out.tensor_data()};
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    auto& settings = context->saved_data;
    const at::Tensor& normalized = saved[0];
    const Dropout dropout{settings["rate"].toDouble(), saved[3]};
    const at::ScalarType stream = settings["stream"].toScalarType();
    const at::Tensor grad_out = packed(grads[0]);
    const at::Tensor grad_from_products = grads.size() > 1 ? packed(grads[1]) : at::Tensor();
    const at::Tensor grad_x = at::empty_like(normalized);
    const at::Tensor grad_residual =
        settings["has_residual"].toBool() ? at::empty_like(normalized, stream) : at::Tensor();
    const Tiles tiles =
        banded(normalized.size(0), normalized.size(1), kLayerNormBackwardBlocks, kWidestTile);
    const bool gives_sum = settings["gives_sum"].toBool();
    const bool trains = settings["trains"].toBool();
    const at::Tensor partial =
        trains ? floats_like(grad_x, {tiles.bands, 3, tiles.columns}) : at::Tensor();
    with_types(normalized.scalar_type(), stream, [&]<class X, class S>(X, S) {
      launch(grad_x, LayerNormBackward<X, S>{tiles, gives_sum ? nullptr : data<S>(grad_out),
                                             data<X>(grad_from_products),
                                             gives_sum ? data<S>(grad_out) : nullptr,
                                             data<X>(normalized), data<float>(saved[1]),
                                             data<float>(saved[2]), dropout.mask(), data<X>(grad_x),
                                             data<S>(grad_residual), data<float>(partial)});
    });
    const variable_list vectors = trains ? partial.sum(0).unbind() : variable_list(3);
    const at::Tensor grad_bias = settings["has_bias"].toBool() ? vectors[0] : at::Tensor();
    return {grad_x, grad_bias, grad_residual, vectors[1], vectors[2], {}, {}, {}, {}};
  }
};

variable_list fused_layer_norm(const at::Tensor& x, const at::Tensor& weight,
                               const at::Tensor& shift, double epsilon,
                               const LayerNormPrelude& prelude, at::ScalarType stream,
                               NormOutputs outputs) {
  const auto in_fp32 = [](const at::Tensor& each) { return packed(widened(each)); };
  return FusedGpuLayerNorm::apply(
      packed(x), if_defined(in_fp32(prelude.bias)),
      if_defined(stream == at::kFloat ? in_fp32(prelude.residual) : packed(prelude.residual)),
      in_fp32(weight), in_fp32(shift), epsilon, prelude.dropout, stream, outputs);
}

}  // namespace

Forked layer_norm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& shift,
                  double epsilon, const LayerNormPrelude& prelude, at::ScalarType result,
                  bool forks) {
  const at::Tensor& residual = prelude.residual;
  const bool all_alike =
      x.scalar_type() == result && (!residual.defined() || residual.scalar_type() == result);
  const variable_list outputs =
      fused_layer_norm(x, weight, shift, epsilon, prelude, all_alike ? result : at::kFloat,
                       forks ? NormOutputs::ResultTwice : NormOutputs::Result);
  const at::Tensor out = outputs[0].to(result);
  return {out, forks ? outputs[1] : out};
}

Forked add_layer_norm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& shift,
                      double epsilon, const LayerNormPrelude& prelude) {
  const variable_list outputs =
      fused_layer_norm(x, weight, shift, epsilon, prelude, at::kFloat, NormOutputs::SumAndResult);
  return {outputs[0], outputs[1]};
}

}  // namespace tactus::ops::cuda
