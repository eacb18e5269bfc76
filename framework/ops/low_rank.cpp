#include "ops/low_rank.h"

#include <format>

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include "ops/arguments.h"
#include "ops/autocast.h"
#include "ops/cpu/multiply.h"
#include "ops/cuda/adapters.h"
#include "ops/cuda/launching.h"
#include "ops/cuda/operations.h"
#include "ops/linear_routes.h"
#include "tactus/core/errors.h"
#include "tactus/ops/linear.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Adds `down` × bᵀ to `product` in place. `down` has the columns of each b's rank side by side.
// Returns the b's as they were multiplied.
variable_list add_up_products(const at::Tensor& product, const at::Tensor& down,
                              at::TensorList given_ups,
                              const std::vector<std::int64_t>& first_columns) {
  variable_list ups;
  for (const at::Tensor& up : given_ups) ups.push_back(as_cpu_factor(up));
  for (std::int64_t i = 0, rank = 0; i < std::ssize(ups); rank += ups[i++].size(1)) {
    cpu::multiply(mixed(down).slice(rank, ups[i].size(1)), mixed(ups[i]).t(),
                  mixed(product).slice(first_columns[i], ups[i].size(0)), cpu::Output::Accumulate);
  }
  return ups;
}

struct FusedLowRank : torch::autograd::Function<FusedLowRank> {
  static at::Tensor forward(AutogradContext* context, at::Tensor product, const at::Tensor& down,
                            at::TensorList given_ups,
                            const std::vector<std::int64_t>& first_columns) {
    variable_list ups = add_up_products(product, down, given_ups, first_columns);
    ups.push_back(down);
    context->save_for_backward(ups);
    context->saved_data["first_columns"] = first_columns;
    context->mark_dirty({product});
    return product;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& down = saved.back();
    const at::Tensor grad_out = grads[0].contiguous();
    const at::Tensor grad_down = at::empty_like(down);
    variable_list results = {grad_out, grad_down};
    std::int64_t rank = 0;
    for (const std::int64_t first : context->saved_data["first_columns"].toIntVector()) {
      const at::Tensor& up = saved[results.size() - 2];
      const cpu::MixedMatrix own = mixed(grad_out).slice(first, up.size(0));
      cpu::multiply(own, mixed(up), mixed(grad_down).slice(rank, up.size(1)));
      cpu::multiply(own.t(), mixed(down).slice(rank, up.size(1)),
                    mixed(results.emplace_back(at::empty_like(up, at::kFloat))));
      rank += up.size(1);
    }
    results.emplace_back();
    return results;
  }
};

void expect_updates(const at::Tensor& x, std::int64_t width,
                    std::span<const LowRankUpdate> updates) {
  for (const LowRankUpdate& update : updates) {
    expect_shape("add_low_rank", "a", update.a, {kAnySize, x.size(1)});
    expect_shape("add_low_rank", "b", update.b, {kAnySize, update.a.size(0)});
    if (update.first_column < 0 || update.first_column + update.b.size(0) > width) {
      throw Error(std::format("add_low_rank: expected columns below {}, got {} from {} on", width,
                              update.b.size(0), update.first_column));
    }
  }
}

bool adds_on_gpu(const at::Tensor& product, const at::Tensor& x,
                 std::span<const LowRankUpdate> updates) {
  return route_for(Operation::Linear, {product, x}) == Route::Gpu &&
         product.scalar_type() == scalar_type_of(AutocastScope::current(x.device().type())) &&
         cuda::takes_width(product.size(1)) && cuda::packed(product).is_same(product) &&
         cuda::takes_updates(x, updates);
}

}  // namespace

at::Tensor adapted_linear(const at::Tensor& x, at::TensorList weights, at::TensorList biases,
                          std::span<const LowRankUpdate> updates) {
  if (!updates.empty() && cuda::takes_width(weights.back().size(0))) {
    expect_stack(x, weights, biases);
    std::int64_t width = 0;
    for (const at::Tensor& weight : weights) width += weight.size(0);
    expect_updates(x, width, updates);
    at::Tensor out = padded_linear_on_gpu(x, weights, biases, updates);
    if (out.defined()) return out;
  }
  return add_low_rank(stacked_linear(x, weights, biases), x, updates);
}

at::Tensor add_low_rank(at::Tensor product, const at::Tensor& x,
                        std::span<const LowRankUpdate> updates) {
  if (updates.empty()) return product;
  expect_shape("add_low_rank", "product", product, {x.size(0), kAnySize});
  expect_updates(x, product.size(1), updates);
  if (adds_on_gpu(product, x, updates)) {
    const auto on_gpu = [&] { return cuda::add_low_rank(product, x, updates); };
    if (const auto out = try_gpu_route(Operation::Linear, on_gpu)) return *out;
  }
  std::vector<at::Tensor> downs;
  std::vector<at::Tensor> ups;
  std::vector<std::int64_t> first_columns;
  for (const LowRankUpdate& update : updates) {
    downs.push_back(update.a);
    ups.push_back((widened(update.b) * update.scale).contiguous());
    first_columns.push_back(update.first_column);
  }
  const at::Tensor down = stacked_linear(x, downs);
  if (multiplies_on_cpu(Operation::Linear, down, ups[0], {}) && product.is_contiguous() &&
      product.dtype() == down.dtype()) {
    if (at::GradMode::is_enabled()) {
      return FusedLowRank::apply(std::move(product), down, at::TensorList(ups), first_columns);
    }
    add_up_products(product, down, ups, first_columns);
    return product;
  }
  // One product with a block-diagonal matrix.
  for (std::size_t i = 0; i < ups.size(); ++i) {
    const std::int64_t after = product.size(1) - first_columns[i] - ups[i].size(0);
    ups[i] = at::constant_pad_nd(ups[i], {0, 0, first_columns[i], after});
  }
  return at::addmm(product, down, at::cat(ups, 1).t());
}

}  // namespace tactus::ops
