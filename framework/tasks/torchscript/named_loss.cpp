#include "tasks/torchscript/named_loss.h"

#include <ATen/ATen.h>

#include "tactus/core/errors.h"
#include "tactus/data/sample.h"

namespace tactus::detail {
namespace {

using ScriptLoss = TorchScriptOptions::Loss;

[[noreturn]] void refuse_target_shape(const at::Tensor& output, const at::Tensor& target) {
  throw InputError(c10::str("the module's output has the shape ", output.sizes(),
                            ", which does not fit a target of ", target.scalar_type(), " ",
                            target.sizes(), " with this model.loss"));
}

at::Tensor script_cross_entropy(const at::Tensor& logits, const at::Tensor& target,
                                double smoothing) {
  if (logits.dim() < 2) refuse_target_shape(logits, target);
  if (logits.size(1) == 1) {
    throw InputError(
        "cross_entropy of one logit is always 0; use model.loss = \"binary_cross_entropy\"");
  }
  // The target has either each class's probability, or a class's number.
  const bool is_soft = target.is_floating_point();
  if (is_soft && target.dim() < logits.dim()) {
    throw InputError(
        "cross_entropy needs classes as integers, and the target's are floating-point");
  }
  if (target.sizes() != (is_soft ? logits : logits.select(1, 0)).sizes()) {
    refuse_target_shape(logits, target);
  }
  return at::cross_entropy_loss(logits, target.to(is_soft ? logits.scalar_type() : at::kLong), {},
                                at::Reduction::Sum, kNoLabel, smoothing);
}

}  // namespace

double named_loss_weight(ScriptLoss loss, const at::Tensor& target) {
  const auto elements = static_cast<double>(target.numel());
  if (loss != ScriptLoss::CrossEntropy) return elements;
  if (!target.is_floating_point()) return target.to(at::kLong).ne(kNoLabel).sum().item<double>();
  return target.dim() < 2 ? elements : elements / static_cast<double>(target.size(1));
}

at::Tensor named_loss_sum(ScriptLoss loss, const at::Tensor& output, const at::Tensor& target,
                          double label_smoothing) {
  const at::Tensor values = output.to(at::promote_types(output.scalar_type(), at::kFloat));
  if (loss == ScriptLoss::CrossEntropy) {
    return script_cross_entropy(values, target, label_smoothing);
  }

  if (values.squeeze().sizes() != target.squeeze().sizes()) refuse_target_shape(output, target);
  const at::Tensor wanted = target.to(values.scalar_type()).reshape_as(values);
  if (loss == ScriptLoss::MeanSquaredError) return at::mse_loss(values, wanted, at::Reduction::Sum);
  if (loss == ScriptLoss::MeanAbsoluteError) return at::l1_loss(values, wanted, at::Reduction::Sum);
  if (wanted.is_cpu() && (wanted.lt(0) | wanted.gt(1)).any().item<bool>()) {
    throw InputError("binary_cross_entropy needs targets from 0 to 1");
  }
  return at::binary_cross_entropy_with_logits(values, wanted, {}, {}, at::Reduction::Sum);
}

}  // namespace tactus::detail
