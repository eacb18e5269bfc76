#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include <bit>

#include "ops/autocast.h"
#include "ops/cuda/launching.h"
#include "ops/cuda/operations.h"

namespace tactus::ops::cuda {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// As many as the activation's, which were tuned.
constexpr std::int64_t kHeadNormForwardBlocks = 16896;
constexpr std::int64_t kHeadNormBackwardBlocks = 3168;

struct FusedGpuHeadNorms : torch::autograd::Function<FusedGpuHeadNorms> {
  // `saved` has qkv, the two weights and the table.
  static NormedHeads heads_of(AutogradContext* context, const variable_list& saved) {
    const std::int64_t width = saved[3].size(1);
    const std::int64_t queries = context->saved_data["queries"].toInt();
    return {.width = width,
            .first_key = queries * width,
            .first_value = (queries + context->saved_data["keys"].toInt()) * width,
            .query_weight = data<float>(saved[1]),
            .key_weight = data<float>(saved[2]),
            .epsilon = static_cast<float>(context->saved_data["epsilon"].toDouble()),
            .table = data<float>(saved[3])};
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& qkv,
                            const at::Tensor& of_queries, const at::Tensor& of_keys,
                            const at::Tensor& table, const HeadCounts& heads, double epsilon) {
    const variable_list saved = {qkv, of_queries, of_keys, table};
    context->save_for_backward(saved);
    context->saved_data["queries"] = heads.queries;
    context->saved_data["keys"] = heads.keys;
    context->saved_data["epsilon"] = epsilon;
    at::Tensor out = at::empty_like(qkv);
    with_type(qkv.scalar_type(), [&]<class T>(T) {
      launch(qkv, HeadNormForward<T>{banded(qkv.size(0), qkv.size(1), kHeadNormForwardBlocks),
                                     heads_of(context, saved), data<T>(qkv), data<T>(out)});
    });
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& qkv = saved[0];
    const NormedHeads heads = heads_of(context, saved);
    const at::Tensor grad_out = packed(grads[0]);
    const Tiles tiles = banded(qkv.size(0), qkv.size(1), kHeadNormBackwardBlocks);
    at::Tensor partial;
    if (context->needs_input_grad(1) || context->needs_input_grad(2)) {
      partial = floats_like(qkv, {tiles.bands, heads.first_value / heads.width, heads.width});
    }
    variable_list results(6);
    results[0] = at::empty_like(qkv);
    with_type(qkv.scalar_type(), [&]<class T>(T) {
      launch(qkv, HeadNormBackward<T>{tiles, heads, data<T>(qkv), data<T>(grad_out),
                                      data<T>(results[0]), data<float>(partial)});
    });
    if (partial.defined()) {
      const std::int64_t queries = heads.first_key / heads.width;
      results[1] = partial.slice(1, 0, queries).sum(at::IntArrayRef{0, 1});
      results[2] = partial.slice(1, queries).sum(at::IntArrayRef{0, 1});
    }
    return results;
  }
};

}  // namespace

bool takes_head_norms(std::int64_t width) {
  return std::has_single_bit(static_cast<std::uint64_t>(width)) && width / kPack >= 2 &&
         width / kPack <= kWarp;
}

at::Tensor normalize_and_rotate(const at::Tensor& qkv, const HeadNorms& norms,
                                const at::Tensor& table, HeadCounts heads) {
  return FusedGpuHeadNorms::apply(packed(qkv), packed(widened(norms.of_queries)),
                                  packed(widened(norms.of_keys)), packed(widened(table)), heads,
                                  norms.epsilon);
}

}  // namespace tactus::ops::cuda
