#include "tactus/ops/attention.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <format>

#include "ops/arguments.h"
#include "ops/autocast.h"
#include "ops/cpu/kernels.h"
#include "ops/cuda/operations.h"
#include "ops/gpu.h"
#include "ops/routing.h"
#include "tactus/core/errors.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor reference(const at::Tensor& qkv, const Sequences& sequences, HeadCounts heads,
                     const Dropout& dropout, const std::vector<double>& slopes,
                     const AttentionMask& mask) {
  const std::vector<std::int64_t>& offsets = sequences.offsets();
  std::vector<at::Tensor> results;
  for (const at::Tensor& sequence : qkv.split_with_sizes(sequences.lengths())) {
    const std::int64_t length = sequence.size(0);
    // Each becomes [query heads, length, width].
    std::vector<at::Tensor> parts = heads.split(sequence);
    for (at::Tensor& part : parts) {
      part = part.repeat_interleave(heads.queries / part.size(1), 1).transpose(0, 1);
    }
    at::Tensor scores = parts[0].matmul(parts[1].mT()) / std::sqrt(parts[0].size(2));
    if (!slopes.empty()) scores = scores + alibi_bias(slopes, length, qkv.options());
    at::Tensor weights =
        scores.masked_fill(mask.hidden(length, qkv.device()), -INFINITY).softmax(-1);
    if (dropout.active()) {
      const at::Tensor kept =
          dropout.factors(qkv, offsets[results.size()], length, heads.queries * length);
      weights = weights * kept.view({length, heads.queries, length}).transpose(0, 1);
    }
    results.push_back(weights.matmul(parts[2]).transpose(0, 1).flatten(1));
  }
  return at::cat(results);
}

Operation operation_with(const std::vector<double>& slopes) {
  return slopes.empty() ? Operation::Attention : Operation::AlibiAttention;
}

void expect_heads(const at::Tensor& qkv, HeadCounts heads, const std::vector<double>& slopes,
                  const AttentionMask& mask) {
  expect_shape("attention", "qkv", qkv, {kAnySize, kAnySize});
  if (heads.keys < 1 || heads.queries < 1 || heads.queries % heads.keys != 0 ||
      qkv.size(1) % heads.total() != 0) {
    throw Error(
        std::format("attention: expected whole groups of heads of one width, got {} query and {} "
                    "key heads in {} columns",
                    heads.queries, heads.keys, qkv.size(1)));
  }
  if (!slopes.empty() && std::ssize(slopes) != heads.queries) {
    throw Error(std::format("attention: expected {} slopes, got {}", heads.queries, slopes.size()));
  }
  if (mask.window && *mask.window < 0) {
    throw Error(std::format("attention: expected a window of at least 0, got {}", *mask.window));
  }
}

struct FusedAttention : torch::autograd::Function<FusedAttention> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& qkv,
                            const std::vector<std::int64_t>& offsets, const HeadCounts& heads,
                            const Dropout& dropout, const std::vector<double>& slopes,
                            std::int64_t window, bool is_causal,
                            const std::vector<std::int64_t>& parents) {
    const at::Tensor log_sum_exp = qkv.new_empty({heads.queries, qkv.size(0)}, at::kFloat);
    at::Tensor out = qkv.new_empty({qkv.size(0), qkv.size(1) / heads.total() * heads.queries});
    cpu::attention({mixed(qkv), offsets, heads.queries, heads.keys, dropout.mask(),
                    floats(log_sum_exp), slopes, window, is_causal, parents},
                   mixed(out));
    context->save_for_backward({qkv, log_sum_exp, dropout.keys});
    context->saved_data["offsets"] = offsets;
    context->saved_data["parents"] = parents;
    context->saved_data["rate"] = dropout.rate;
    context->saved_data["slopes"] = slopes;
    context->saved_data["window"] = window;
    context->saved_data["is_causal"] = is_causal;
    context->saved_data["key_heads"] = heads.keys;
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& qkv = saved[0];
    const at::Tensor& log_sum_exp = saved[1];
    const Dropout dropout{context->saved_data["rate"].toDouble(), saved[2]};
    const std::vector<std::int64_t> offsets = context->saved_data["offsets"].toIntVector();
    const std::vector<std::int64_t> parents = context->saved_data["parents"].toIntVector();
    const std::vector<double> slopes = context->saved_data["slopes"].toDoubleVector();
    const std::int64_t window = context->saved_data["window"].toInt();
    const at::Tensor grad_qkv = at::empty_like(qkv);
    cpu::attention_backward(
        {mixed(qkv), offsets, log_sum_exp.size(0), context->saved_data["key_heads"].toInt(),
         dropout.mask(), floats(log_sum_exp), slopes, window,
         context->saved_data["is_causal"].toBool(), parents},
        mixed(grads[0].contiguous()), mixed(grad_qkv));
    return {grad_qkv, {}, {}, {}, {}, {}, {}, {}};
  }
};

}  // namespace

at::Tensor attention(const at::Tensor& qkv, const Sequences& sequences, HeadCounts heads,
                     const Dropout& dropout, const std::vector<double>& slopes,
                     AttentionMask mask) {
  expect_heads(qkv, heads, slopes, mask);
  dropout.expect_rows("attention", qkv.size(0));
  std::optional<std::int64_t>& window = mask.window;
  if (window && *window + 1 >= sequences.longest()) window.reset();
  const NoAutocast own_types;
  if (sequences.is_only_on_device()) {
    return cuda::attention(qkv, sequences, heads, dropout, slopes, mask);
  }

  const std::vector<std::int64_t>& offsets = sequences.offsets();
  if (offsets.size() < 2 || offsets.front() != 0 || offsets.back() != qkv.size(0) ||
      !std::ranges::is_sorted(offsets)) {
    throw Error(std::format("attention: expected offsets that rise from 0 to {}", qkv.size(0)));
  }
  const Route route = route_for(operation_with(slopes), {qkv});
  if (route == Route::Gpu && qkv.size(0) > 0) {
    const auto on_gpu = [&] {
      return cuda::attention(qkv, sequences, heads, dropout, slopes, mask);
    };
    if (const auto out = try_gpu_route(operation_with(slopes), on_gpu)) return *out;
  }
  return (route == Route::Cpu ? FusedAttention::apply(for_cpu_kernels(qkv), offsets, heads, dropout,
                                                      slopes, window.value_or(sequences.longest()),
                                                      mask.is_causal, std::vector<std::int64_t>())
                              : reference(widened(qkv), sequences, heads, dropout, slopes, mask))
      .to(qkv.scalar_type());
}

at::Tensor attention(const at::Tensor& qkv, const SharedPrefixes& prefixes, HeadCounts heads,
                     const std::vector<double>& slopes, AttentionMask mask) {
  const std::vector<std::int64_t>& parents = prefixes.parents();
  expect_shape("attention", "qkv", qkv, {std::ssize(parents), kAnySize});
  expect_heads(qkv, heads, slopes, mask);
  if (!mask.is_causal) throw Error("attention: expected a causal mask for shared prefixes");
  if (route_for(operation_with(slopes), {qkv}) != Route::Cpu) {
    return prefixes.contract(
        attention(prefixes.expand(qkv), prefixes.whole(), heads, {}, slopes, mask));
  }
  std::vector<std::int64_t> trees;
  for (std::int64_t row = 0; row < qkv.size(0); ++row) {
    if (parents[row] < 0) trees.push_back(row);
  }
  trees.push_back(qkv.size(0));
  const NoAutocast own_types;
  return FusedAttention::apply(for_cpu_kernels(qkv), trees, heads, Dropout(), slopes,
                               mask.window.value_or(prefixes.whole().longest()), mask.is_causal,
                               parents)
      .to(qkv.scalar_type());
}

bool attention_keeps_weights(const at::Tensor& qkv, const std::vector<double>& slopes) {
  return route_for(operation_with(slopes), {qkv}) == Route::Reference;
}

std::vector<at::Tensor> HeadCounts::split(const at::Tensor& qkv) const {
  return qkv.unflatten(1, {total(), qkv.size(1) / total()})
      .split_with_sizes({queries, keys, keys}, 1);
}

at::Tensor AttentionMask::hidden(std::int64_t length, c10::Device device) const {
  const at::Tensor positions = at::arange(length, device);
  const at::Tensor ahead = positions - positions.unsqueeze(1);
  const std::int64_t reach = window.value_or(length);
  return ahead.lt(-reach).logical_or(ahead.gt(is_causal ? 0 : reach));
}

at::Tensor alibi_bias(const std::vector<double>& slopes, std::int64_t length,
                      const at::TensorOptions& options) {
  const at::Tensor positions = at::arange(length, options.dtype(at::kFloat));
  const at::Tensor distances = (positions - positions.unsqueeze(1)).abs();
  return (upload(at::tensor(slopes), options.device()).view({-1, 1, 1}) * -distances).to(options);
}

std::vector<double> alibi_slopes(std::int64_t heads) {
  const auto regular = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(heads)));
  std::vector<double> slopes;
  for (std::int64_t head = 0; head < heads; ++head) {
    const auto index = static_cast<double>(head % regular);
    const double power = head < regular ? index + 1 : index + 0.5;
    slopes.push_back(std::exp2(-8 * power / static_cast<double>(regular)));
  }
  return slopes;
}

}  // namespace tactus::ops
