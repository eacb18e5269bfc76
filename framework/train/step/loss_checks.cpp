#include "train/step/loss_checks.h"

#include <ATen/core/Reduction.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/autograd/generated/Functions.h>

#include <algorithm>
#include <set>

#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus::detail {
namespace {

namespace nodes = torch::autograd::generated;
using GraphNode = torch::autograd::Node;

template <class Loss>
bool is_averaged_loss(const GraphNode* node) {
  const auto* const loss = dynamic_cast<const Loss*>(node);
  return loss != nullptr && loss->reduction == at::Reduction::Mean;
}

bool is_mean_over(const GraphNode* node, std::int64_t samples) {
  if (const auto* const mean = dynamic_cast<const nodes::MeanBackward0*>(node)) {
    return !mean->self_sym_sizes.empty() && mean->self_sym_sizes[0] == samples;
  }
  return is_averaged_loss<nodes::NllLossBackward0>(node) ||
         is_averaged_loss<nodes::NllLoss2DBackward0>(node) ||
         is_averaged_loss<nodes::MseLossBackward0>(node) ||
         is_averaged_loss<nodes::BinaryCrossEntropyBackward0>(node) ||
         is_averaged_loss<nodes::BinaryCrossEntropyWithLogitsBackward0>(node) ||
         is_averaged_loss<nodes::SmoothL1LossBackward0>(node) ||
         is_averaged_loss<nodes::HuberLossBackward0>(node);
}

std::vector<at::Tensor> leaves_of(const at::Tensor& loss) {
  std::vector<at::Tensor> leaves;
  std::set<const GraphNode*> seen;
  std::vector<const GraphNode*> open = {loss.grad_fn().get()};
  while (!open.empty()) {
    const GraphNode* const node = open.back();
    open.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    if (const auto* const leaf = dynamic_cast<const torch::autograd::AccumulateGrad*>(node)) {
      leaves.push_back(leaf->variable);
    }
    for (const auto& edge : node->next_edges()) open.push_back(edge.function.get());
  }
  return leaves;
}

}  // namespace

void check_are_sums(const std::vector<at::Tensor>& terms, const std::vector<double>& weights,
                    std::int64_t samples) {
  for (std::size_t i = 0; i < std::min(terms.size(), weights.size()); ++i) {
    if (samples < 2 || weights[i] <= 1 || !terms[i].defined()) continue;
    if (!is_mean_over(terms[i].grad_fn().get(), samples)) continue;
    throw Error(
        "it returned a mean, which the Trainer would divide by the batch's weight again; return "
        "the sum, with torch::kSum or by multiplying the mean by batch.samples()");
  }
}

void StrayParameterWatch::look_at(const at::Tensor& loss, const Model& model) {
  if (passes_ == 2) return;
  std::set<const void*> own;
  for (const at::Tensor& parameter : model.parameters()) {
    own.insert(parameter.unsafeGetTensorImpl());
  }
  std::vector<at::Tensor> strays = leaves_of(loss);
  std::erase_if(strays,
                [&](const at::Tensor& leaf) { return own.contains(leaf.unsafeGetTensorImpl()); });
  if (++passes_ == 1) {
    strays_ = std::move(strays);
    return;
  }
  for (const at::Tensor& earlier : std::exchange(strays_, {})) {
    if (std::ranges::none_of(strays, [&](const at::Tensor& now) { return now.is_same(earlier); })) {
      continue;
    }
    log::warning(
        "the loss depends on a tensor of the shape {} that needs a gradient and is no parameter of "
        "the model, so it is neither trained nor saved; use register_module or register_parameter",
        c10::str(earlier.sizes()));
    return;
  }
}

}  // namespace tactus::detail
