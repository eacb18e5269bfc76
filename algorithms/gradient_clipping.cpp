#include "tactus/algorithms/gradient_clipping.h"

#include <ATen/ATen.h>

#include <array>
#include <format>

#include "tactus/optim/gradients.h"

namespace tactus {
namespace {

struct MethodKey {
  const char* method;
  const char* key;
  std::optional<double> GradientClippingOptions::* field;
  double usual;
  const char* help;
};

constexpr std::array<MethodKey, 3> kMethods = {{
    {"norm", "max_norm", &GradientClippingOptions::max_norm, 1,
     "For `norm`: the largest L2 norm of all gradients together."},
    {"value", "max_value", &GradientClippingOptions::max_value, 1,
     "For `value`: the largest size of any element."},
    {"adaptive", "max_ratio", &GradientClippingOptions::max_ratio, 0.01,
     "For `adaptive`: the largest norm of a row's gradient, as a share of the row's own."},
}};

const MethodKey& key_of(ClippingMethod method) {
  return kMethods.at(static_cast<std::size_t>(method));
}

// A vector counts as one row.
at::Tensor row_norms(const at::Tensor& tensor) {
  if (tensor.scalar_type() == at::kBFloat16) return row_norms(tensor.to(at::kFloat));
  if (tensor.dim() < 2) return tensor.norm();
  std::vector<std::int64_t> shape(tensor.dim(), 1);
  shape[0] = tensor.size(0);
  return tensor.flatten(1).norm(2, {1}).view(shape);
}

void clip_rows(const at::Tensor& weight, const at::Tensor& gradient, double max_ratio) {
  // Without a floor, a weight that begins at zero could never move.
  constexpr double kLeastWeightNorm = 1e-3;
  const at::Tensor allowed = row_norms(weight).clamp_min(kLeastWeightNorm) * max_ratio;
  gradient.mul_((allowed / row_norms(gradient)).clamp_max(1));
}

}  // namespace

void GradientClippingOptions::declare(OptionSet& options) {
  options.add_choice("method", method, {"norm", "value", "adaptive"}, "What is limited.");
  for (const MethodKey& each : kMethods) {
    options.add(each.key, this->*each.field, each.help)
        .above(0)
        .by_default(std::format("`{}`", each.usual));
  }
  options.review({"method"}, [this](Review& review) {
    for (const MethodKey& each : kMethods) {
      std::optional<double>& limit = this->*each.field;
      if (&each == &key_of(method)) {
        limit = limit.value_or(each.usual);
      } else if (limit) {
        review.fail(each.key, std::format("it is for method = \"{}\"; remove it", each.method));
      }
    }
  });
}

GradientClipping::GradientClipping(const Options& options)
    : method_(options.method), limit_((validated(options).*key_of(method_).field).value_or(0)) {}

void GradientClipping::apply(Event /*event*/, State& state, Control& control) {
  constexpr double kEpsilon = 1e-6;  // PyTorch's
  Gradients& gradients = state.gradients();
  const at::Tensor norm = gradients.norm_on_device();
  control.log("grad_norm", norm);
  if (method_ == ClippingMethod::Norm) {
    gradients.scale_by((limit_ / (norm + kEpsilon)).clamp_max(1));
    return;
  }
  if (method_ == ClippingMethod::Value) {
    gradients.edit_elements(
        [this](const at::Tensor& gradient) { gradient.clamp_(-limit_, limit_); });
  } else {
    gradients.edit([this](const at::Tensor& weight, const at::Tensor& gradient) {
      clip_rows(weight, gradient, limit_);
    });
  }
  // Clipping an infinity must not hide the bad step from the Trainer.
  gradients.scale_by(norm.masked_fill(norm.isfinite(), 1));
}

}  // namespace tactus
