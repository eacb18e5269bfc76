#include "ops/lookup.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/autocast.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// LibTorch's own backward pass adds in the table's type, in which a frequent token's sum stalls.
struct NarrowLookup : torch::autograd::Function<NarrowLookup> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& table,
                            const at::Tensor& ids, std::int64_t padding) {
    context->save_for_backward({table, ids});
    context->saved_data["padding"] = padding;
    return widened(at::embedding(table, ids));
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& table = saved[0];
    const at::Tensor ids = saved[1].flatten().to(at::kLong).contiguous();
    // Equal ids share a slot. Unlike unique(), this does not make the host wait for a GPU.
    const at::Tensor slots = at::searchsorted(std::get<0>(ids.sort()), ids);
    const at::Tensor sums =
        at::embedding_dense_backward(grads[0].reshape({ids.size(0), table.size(1)}), slots,
                                     ids.size(0), /*padding_idx=*/-1, /*scale_grad_by_freq=*/false);
    const at::Tensor grad_table = table.new_zeros(table.sizes());
    grad_table.index_copy_(0, ids, sums.to(table.dtype()).index_select(0, slots));
    if (const std::int64_t padding = context->saved_data["padding"].toInt(); padding >= 0) {
      grad_table[padding].zero_();
    }
    return {grad_table, {}, {}};
  }
};

}  // namespace

at::Tensor lookup(const at::Tensor& table, const at::Tensor& ids, std::int64_t padding) {
  return table.requires_grad() && table.element_size() < 4
             ? NarrowLookup::apply(table, ids, padding)
             : widened(at::embedding(table, ids, padding));
}

}  // namespace tactus::ops
