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

// As many as LayerNorm's, which were tuned.
constexpr std::int64_t kRmsNormBackwardBlocks = 1056;

struct FusedGpuRmsNorm : torch::autograd::Function<FusedGpuRmsNorm> {
  static variable_list forward(AutogradContext* context, const at::Tensor& x,
                               const std::optional<at::Tensor>& residual, const at::Tensor& weight,
                               double epsilon) {
    const at::Tensor sum = floats_like(x, x.sizes());
    const at::Tensor inverse_root = floats_like(x, {x.size(0)});
    const at::Tensor out = at::empty_like(x);
    with_type(x.scalar_type(), [&]<class X>(X) {
      launch(x, RmsNormForward<X>{{x.size(0), x.size(1), x.size(0), kWidestTile},
                                  data<X>(x),
                                  data<float>(residual.value_or(at::Tensor())),
                                  data<float>(weight),
                                  static_cast<float>(epsilon),
                                  data<float>(sum),
                                  data<float>(inverse_root),
                                  data<X>(out)});
    });
    context->save_for_backward({sum, inverse_root, weight});
    context->saved_data["type"] = x.scalar_type();
    context->saved_data["has_residual"] = residual.has_value();
    context->saved_data["trains"] = weight.requires_grad();
    context->set_materialize_grads(false);
    return {sum, out};
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& sum = saved[0];
    const at::Tensor grad_sum = packed(grads[0]);
    const at::Tensor grad_out = packed(grads[1]);
    const at::Tensor grad_x = at::empty_like(sum, context->saved_data["type"].toScalarType());
    const at::Tensor grad_residual =
        context->saved_data["has_residual"].toBool() ? at::empty_like(sum) : at::Tensor();
    const Tiles tiles = banded(sum.size(0), sum.size(1), kRmsNormBackwardBlocks, kWidestTile);
    const bool trains = context->saved_data["trains"].toBool();
    const at::Tensor partial =
        trains ? floats_like(sum, {tiles.bands, tiles.columns}) : at::Tensor();
    with_type(grad_x.scalar_type(), [&]<class X>(X) {
      launch(sum,
             RmsNormBackward<X>{tiles, data<X>(grad_out), data<float>(grad_sum), data<float>(sum),
                                data<float>(saved[1]), data<float>(saved[2]), data<X>(grad_x),
                                data<float>(grad_residual), data<float>(partial)});
    });
    return {grad_x, grad_residual, trains ? partial.sum(0) : partial, {}};
  }
};

}  // namespace

Forked add_rms_norm(const at::Tensor& x, const at::Tensor& residual, const at::Tensor& weight,
                    double epsilon) {
  const variable_list out = FusedGpuRmsNorm::apply(packed(x), if_defined(packed(widened(residual))),
                                                   packed(widened(weight)), epsilon);
  return {out[0], out[1]};
}

}  // namespace tactus::ops::cuda
