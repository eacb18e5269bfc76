#include "tasks/common/soft_targets.h"

#include <ATen/ATen.h>

namespace tactus::tasks {

at::Tensor softmax_divergence(const at::Tensor& logits, const at::Tensor& taught,
                              double temperature) {
  const std::int64_t columns = std::min(logits.size(1), taught.size(1));
  const auto softened = [&](const at::Tensor& each) {
    return (each.narrow(1, 0, columns).to(at::kFloat) / temperature).log_softmax(1);
  };
  const at::Tensor target = softened(taught);
  return (target.exp() * (target - softened(logits))).sum(1) * (temperature * temperature);
}

// A sigmoid is a softmax against a logit of 0.
at::Tensor sigmoid_divergence(const at::Tensor& logits, const at::Tensor& taught,
                              double temperature) {
  const auto as_pairs = [](const at::Tensor& each) {
    return at::pad(each.reshape({-1, 1}), {1, 0});
  };
  return softmax_divergence(as_pairs(logits), as_pairs(taught), temperature);
}

at::Tensor teacher_features(Model& teacher, const Batch& batch) {
  const at::NoGradGuard no_gradients;
  return teacher.forward(batch).at("features");
}

}  // namespace tactus::tasks
