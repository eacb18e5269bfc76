#include "ops/trials.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include "ops/adamw.h"
#include "ops/autocast.h"
#include "ops/cuda/operations.h"
#include "ops/gpu.h"
#include "ops/graphs.h"
#include "ops/head_norms.h"
#include "ops/linear_routes.h"
#include "ops/low_rank.h"
#include "tactus/ops/activation.h"
#include "tactus/ops/attention.h"
#include "tactus/ops/cross_entropy.h"
#include "tactus/ops/layer_norm.h"
#include "tactus/ops/linear.h"
#include "tactus/ops/rms_norm.h"
#include "tactus/ops/rotary.h"

namespace tactus::ops {
namespace {

using Tensors = std::vector<at::Tensor>;

// Several bands of rows, and a row that leaves part of its second warp idle.
constexpr std::int64_t kTrialRows = 70;
constexpr std::int64_t kTrialWidth = 384;
// Of each of two heads in such a row.
constexpr std::int64_t kTrialHeadWidth = kTrialWidth / 3 / 2;

bool is_reference() { return KernelScope::current() == Kernels::Reference; }

Sequences trial_sequences() { return {0, 3, 40, kTrialRows}; }

DropoutSites trial_sites(c10::Device device, std::uint64_t seed = 1) {
  std::vector<RandomKey> keys;
  keys.reserve(kTrialRows);
  for (std::int64_t row = 0; row < kTrialRows; ++row) keys.push_back(RandomKey(seed)[row]);
  return {keys, device};
}

Dropout trial_dropout(const at::Tensor& x) { return trial_sites(x.device()).at(0.25, 0); }

at::Tensor causal_trial(const at::Tensor& qkv, const Sequences& sequences) {
  return attention(qkv, sequences, {4, 2}, {}, {}, {.is_causal = true});
}

at::Tensor trial_table(const at::Tensor& like) {
  return rotary_table(at::arange(kTrialRows, like.options().dtype(at::kLong)), kTrialHeadWidth,
                      100);
}

// Three frozen neighbours in bf16, of which the first and the last have an adapter.
at::Tensor lora_trial(const Tensors& in) {
  const at::Tensor values = at::arange(80 * kTrialWidth, in[0].options().dtype(at::kFloat));
  const Tensors frozen =
      (values % 13 - 6).view({-1, kTrialWidth}).to(at::kBFloat16).split_with_sizes({24, 16, 40});
  const std::vector<LowRankUpdate> updates = {{in[1], in[2], 0.5, 0}, {in[3], in[4], 0.5, 40}};
  return adapted_linear(in[0], frozen, {}, updates);
}

// They lie apart, and the rows of the second are no multiple of 8.
at::Tensor narrow_weights_trial(const Tensors& in) {
  const Tensors weights = {in[1].to(in[0].dtype()), in[2].to(in[0].dtype())};
  const at::Tensor padded = padded_linear_on_gpu(in[0], weights, {in[3], in[4]});
  return padded.defined() ? padded.narrow(1, 0, in[1].size(0) + in[2].size(0))
                          : stacked_linear(in[0], weights, {in[3], in[4]});
}

// More tensors than one launch takes, and one of more than one chunk.
at::Tensor norms_trial(const Tensors& in) {
  Tensors tensors = in[1].detach().unbind();
  tensors.push_back(in[2].detach() / 64);
  if (!is_reference()) return squared_norms(tensors, in[0].device());
  for (at::Tensor& each : tensors) each = each.square().sum();
  return at::stack(tensors);
}

// A small transformer layer. It is captured on one batch, and replayed on another.
at::Tensor graph_trial(const Tensors& in) {
  const auto layer = [&](const at::Tensor& x, const Sequences& sequences,
                         const DropoutSites& dropouts) {
    const at::Tensor context = attention(ops::linear(x, in[1] / 32), sequences, 2);
    return layer_norm(context, in[2], in[3], 1e-5, {.dropout = dropouts.at(0.25, 0)});
  };
  const c10::Device device = in[0].device();
  if (is_reference()) return layer(in[0], trial_sequences(), trial_sites(device));

  GraphCache graphs;
  const Tensors parameters(in.begin() + 1, in.end());
  const at::Tensor other =
      graphs.run({layer, -in[0], {0, 30, 31, kTrialRows}, trial_sites(device, 2), parameters});
  torch::autograd::grad({other.sum()}, in);
  return graphs.run({layer, in[0], trial_sequences(), trial_sites(device), parameters});
}

}  // namespace

std::vector<Trial> trials_for(c10::Device device, Precision precision) {
  const std::vector<std::int64_t> matrix = {kTrialRows, kTrialWidth};
  const std::vector<std::int64_t> vector = {kTrialWidth};
  const std::vector<std::int64_t> context = {kTrialWidth / 3};
  const cuda::Heads heads{device, scalar_type_of(precision), kTrialHeadWidth};
  return {
      {Operation::Dropout,
       "dropout",
       {matrix},
       [](const Tensors& in) { return dropout(in[0], trial_dropout(in[0])); }},
      {Operation::Linear,
       "stacked linear",
       {matrix, {24, kTrialWidth}, {40, kTrialWidth}, {24}, {40}},
       [](const Tensors& in) { return stacked_linear(in[0], {in[1], in[2]}, {in[3], in[4]}); }},
      {Operation::Linear,
       "linear of narrow weights",
       {matrix, {24, kTrialWidth}, {43, kTrialWidth}, {24}, {43}},
       narrow_weights_trial},
      {Operation::Linear,
       "transposed linear",
       {matrix, {kTrialWidth, 24}, {24}},
       [](const Tensors& in) { return ops::linear(in[0], in[1].t(), in[2]); }},
      {Operation::Linear,
       "LoRA",
       {matrix, {4, kTrialWidth}, {24, 4}, {4, kTrialWidth}, {40, 4}},
       lora_trial},
      {Operation::Activation,
       "bias + GELU",
       {matrix, vector},
       [](const Tensors& in) { return bias_gelu(in[0], in[1]); }},
      {Operation::Activation,
       "bias + GeGLU",
       {matrix, vector},
       [](const Tensors& in) { return activate(in[0], in[1], Nonlinearity::Geglu); }},
      {Operation::Activation,
       "bias + tanh GELU",
       {matrix, vector},
       [](const Tensors& in) { return activate(in[0], in[1], Nonlinearity::TanhGelu); }},
      {Operation::Activation,
       "bias + SwiGLU",
       {matrix, vector},
       [](const Tensors& in) { return activate(in[0], in[1], Nonlinearity::Swiglu); }},
      {Operation::RmsNorm,
       "residual + RMSNorm",
       {matrix, matrix, vector},
       [](const Tensors& in) {
         const Forked both = add_rms_norm(in[0], in[1], in[2], 1e-5);
         return both.stream + (both.for_products / 2);
       }},
      {Operation::RmsNorm,
       "heads' RMSNorm + rotary positions",
       {matrix, {kTrialHeadWidth}, {kTrialHeadWidth}},
       [](const Tensors& in) {
         return normalize_and_rotate(in[0], {in[1], in[2], 1e-5}, trial_table(in[0]), {4, 1});
       }},
      {Operation::LayerNorm,
       "pre-norm residual + LayerNorm",
       {matrix, vector, vector, matrix},
       [](const Tensors& in) {
         const Forked both =
             add_layer_norm(in[0], in[1], in[2], 1e-5, {{}, trial_dropout(in[0]), in[3]});
         return both.stream + (both.for_products / 2);
       }},
      {Operation::LayerNorm,
       "bias + dropout + residual + LayerNorm",
       {matrix, vector, vector, vector, matrix},
       [](const Tensors& in) {
         const Forked both =
             forked_layer_norm(in[0], in[1], in[2], 1e-5, {in[3], trial_dropout(in[0]), in[4]});
         return both.stream + (both.for_products / 2);
       }},
      {Operation::Rotary,
       "rotary positions",
       {matrix},
       [](const Tensors& in) { return rotate_queries_and_keys(in[0], trial_table(in[0]), 2); }},
      // Flash attention declines heads that are 12 wide.
      {Operation::Attention,
       "attention",
       {{kTrialRows, 72}},
       [](const Tensors& in) { return attention(in[0], trial_sequences(), 2); }},
      {Operation::Attention,
       "causal attention",
       {{kTrialRows, 96}},
       [](const Tensors& in) { return causal_trial(in[0], trial_sequences()); }},
      {Operation::Attention,
       "attention in a window",
       {{200, 36}},
       [](const Tensors& in) {
         return attention(in[0], {0, 3, 190, 200}, 1, {}, {}, {.window = 5});
       }},
      {Operation::AlibiAttention,
       "attention with ALiBi",
       {matrix},
       [](const Tensors& in) {
         return attention(in[0], trial_sequences(), 2, {}, alibi_slopes(2));
       }},
      {Operation::FlashAttention,
       "flash attention",
       {matrix},
       [](const Tensors& in) { return attention(in[0], trial_sequences(), 2); },
       cuda::takes_flash(heads)},
      {Operation::FlashAttention,
       "flash attention in a window",
       {matrix},
       [](const Tensors& in) {
         return attention(in[0], trial_sequences(), 2, {}, {}, {.window = 5});
       },
       cuda::takes_flash(heads)},
      {Operation::FlashAttention,
       "causal flash attention",
       {{kTrialRows, 8 * kTrialHeadWidth}},
       [](const Tensors& in) { return causal_trial(in[0], trial_sequences()); },
       cuda::takes_flash(heads)},
      {Operation::CudnnAttention,
       "cuDNN's causal attention",
       {{512, 8 * kTrialHeadWidth}},
       [](const Tensors& in) { return causal_trial(in[0], {0, 256, 512}); },
       cuda::takes_cudnn(heads)},
      {Operation::CudnnAttention,
       "cuDNN's attention",
       {{512, kTrialWidth}},
       [](const Tensors& in) { return attention(in[0], {0, 256, 512}, 2); },
       cuda::takes_cudnn(heads)},
      {Operation::CrossEntropy,
       "cross-entropy",
       {matrix, {101, kTrialWidth}, {101}},
       [](const Tensors& in) {
         const at::Tensor targets = at::arange(kTrialRows, in[0].options().dtype(at::kLong));
         return linear_cross_entropy(in[0], in[1] / 24, in[2], targets, 0.1).loss;
       }},
      {Operation::Norms,
       "norms in two launches",
       {{0}, {200, 13}, {40'001}},
       norms_trial,
       GraphScope::is_on() && is_gpu(device)},
      {Operation::Graphs,
       "a captured graph",
       {matrix, {kTrialWidth, kTrialWidth}, context, context},
       graph_trial,
       GraphScope::is_on() && cuda::takes_flash(heads)},
  };
}

}  // namespace tactus::ops
