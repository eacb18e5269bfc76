#pragma once

#include <hwy/targets.h>
#include <torch/csrc/autograd/function.h>

#include <set>

#include "ops/autocast.h"
#include "support/devices.h"

// Compares an operation with its reference, and asserts which route it took.
namespace tactus::test {

using Tensors = std::vector<at::Tensor>;

inline Precision any_precision() {
  return GENERATE(Precision::Fp32, Precision::Bf16, Precision::Fp16);
}

/// Runs the body with each instruction set that this CPU has.
inline void for_each_instruction_set(const std::function<void()>& body) {
  if (takes_gpu_path()) {
    body();
    return;
  }
  const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (const std::int64_t target : targets) {
    if (target > HWY_AVX2 && target != targets.back()) continue;
    hwy::SetSupportedTargetsForTest(target | targets.back());
    INFO(hwy::TargetName(target));
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

/// The fused operations and attention libraries that made a tensor, by their autograd nodes.
inline std::set<std::string> routes_to(const at::Tensor& out) {
  static const Strings known = {"FusedLinear",
                                "FusedDropout",
                                "FusedActivation",
                                "FusedLayerNorm",
                                "FusedRotary",
                                "FusedRmsNorm",
                                "FusedGpuRmsNorm",
                                "FusedGpuHeadNorms",
                                "FusedLowRank",
                                "FusedGpuLowRank",
                                "FusedBatchNorm",
                                "WinogradConvolution",
                                "TiledCrossEntropy",
                                "FusedGpuRotary",
                                "FusedAttention",
                                "FusedCrossEntropy",
                                "FusedLogProbs",
                                "FusedGpuLinear",
                                "FusedGpuDropout",
                                "FusedGpuActivation",
                                "FusedGpuLayerNorm",
                                "FusedGpuCrossEntropy",
                                "FlashAttentionBackward",
                                "ScaledDotProductCudnnAttention",
                                "IndexCopy",
                                "Replayed"};
  std::set<std::string> routes;
  std::set<const torch::autograd::Node*> seen;
  std::vector<const torch::autograd::Node*> waiting = {out.grad_fn().get()};
  while (!waiting.empty()) {
    const torch::autograd::Node* const node = waiting.back();
    waiting.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    const std::string name = "::" + node->name();
    for (const std::string& route : known) {
      if (name.find("::" + route) != std::string::npos) routes.insert(route);
    }
    for (const torch::autograd::Edge& edge : node->next_edges()) {
      waiting.push_back(edge.function.get());
    }
  }
  return routes;
}

inline constexpr const char* kFlashAttention = "FlashAttentionBackward";
inline constexpr const char* kCudnnAttention = "ScaledDotProductCudnnAttention";
/// Only this route copies the tokens into padded sequences.
inline constexpr const char* kPaddedAttention = "IndexCopy";

struct Comparison {
  /// Of autocast and of the first input. The other inputs are in fp32, as parameters are.
  Precision precision = Precision::Fp32;
  /// What routes_to() must find on the CPU and on a GPU. An empty name stands for none.
  std::set<std::string> on_cpu, on_gpu;

  /// Checks the output and each gradient against the reference in double precision.
  void check(const std::function<at::Tensor(const Tensors&)>& operation, Tensors inputs) const {
    CAPTURE(precision, inputs[0].sizes());
    inputs[0] = inputs[0].to(ops::scalar_type_of(precision));
    const Tensors expected = results_of(operation, inputs, Kernels::Reference);
    for_each_instruction_set([&] {
      const Tensors actual = results_of(operation, inputs, Kernels::Fused);
      for (std::size_t result = 0; result < expected.size(); ++result) {
        CAPTURE(result);
        check_close(actual[result], expected[result], tolerance(), tolerance() / 10);
      }
    });
  }

 private:
  // For bf16 and fp16, twice the gap between 1 and the next number.
  double tolerance() const {
    if (precision == Precision::Fp32) return 1e-5;
    return precision == Precision::Bf16 ? 0x1p-6 : 0x1p-9;
  }

  Tensors results_of(const std::function<at::Tensor(const Tensors&)>& operation, Tensors inputs,
                     Kernels kernels) const {
    const bool is_fused = kernels == Kernels::Fused;
    const ops::KernelScope scope(kernels);
    const ops::NoFallback no_fallback;
    for (at::Tensor& input : inputs) {
      input = input.to(test_device(), is_fused ? input.scalar_type() : at::kDouble)
                  .clone()
                  .requires_grad_();
    }
    const at::Tensor out = [&] {
      const ops::AutocastScope autocast(test_device().type(),
                                        is_fused ? precision : Precision::Fp32);
      return operation(inputs);
    }();
    std::set<std::string> routes;
    if (is_fused) routes = takes_gpu_path() ? on_gpu : on_cpu;
    routes.erase("");
    CHECK(routes_to(out) == routes);

    // Rounded first, so that both sides get the same gradient.
    const at::Tensor slopes =
        (at::arange(out.numel()) + 1).to(at::kDouble).sin().to(ops::scalar_type_of(precision));
    out.backward(slopes.to(test_device(), out.scalar_type()).view(out.sizes()));
    Tensors results = {out.detach()};
    for (const at::Tensor& input : inputs) results.push_back(input.grad());
    return results;
  }
};

inline std::string only_if(bool condition, const char* route) { return condition ? route : ""; }

}  // namespace tactus::test
