#include "tactus/ops/rotary.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/custom_function.h>

#include <format>
#include <numbers>

#include "ops/arguments.h"
#include "ops/autocast.h"
#include "ops/cpu/kernels.h"
#include "ops/cuda/operations.h"
#include "ops/routing.h"
#include "tactus/core/errors.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor rotary_reference(const at::Tensor& qkv, const at::Tensor& table, std::int64_t columns) {
  const std::int64_t width = table.size(1);
  // Each is [tokens, heads or 1, half a head].
  const auto halves = qkv.narrow(1, 0, columns).unflatten(1, {columns / width, width}).chunk(2, 2);
  const auto turn = table.unsqueeze(1).chunk(2, 2);
  const at::Tensor turned = at::cat({(halves[0] * turn[0]) - (halves[1] * turn[1]),
                                     (halves[1] * turn[0]) + (halves[0] * turn[1])},
                                    2);
  return at::cat({turned.flatten(1), qkv.slice(1, columns)}, 1);
}

at::Tensor scaled(const at::Tensor& rates, const RotaryScaling& scaling) {
  if (scaling.factor == 1) return rates;
  const at::Tensor turns =
      rates * (static_cast<double>(scaling.original_context) / (2 * std::numbers::pi));
  const at::Tensor kept =
      ((turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor))
          .clamp(0, 1);
  return ((1 - kept) * rates / scaling.factor) + (kept * rates);
}

struct FusedRotary : torch::autograd::Function<FusedRotary> {
  static at::Tensor turned(const at::Tensor& qkv, const at::Tensor& table, std::int64_t columns,
                           float direction) {
    at::Tensor out = at::empty_like(qkv);
    cpu::rotate(mixed(qkv), matrix(table), columns, direction, mixed(out));
    return out;
  }

  static at::Tensor forward(AutogradContext* context, const at::Tensor& qkv,
                            const at::Tensor& table, std::int64_t columns) {
    context->save_for_backward({table});
    context->saved_data["columns"] = columns;
    return turned(qkv, table, columns, 1);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const std::int64_t columns = context->saved_data["columns"].toInt();
    return {turned(grads[0].contiguous(), context->get_saved_variables()[0], columns, -1), {}, {}};
  }
};

}  // namespace

at::Tensor rotary_table(const at::Tensor& positions, std::int64_t head_width, double theta,
                        const RotaryScaling& scaling) {
  expect_shape("rotary_table", "positions", positions, {kAnySize});
  // In fp32 and in this order, the angles round as they did when published models were trained.
  const at::Tensor powers =
      at::arange(0, head_width, 2, positions.options().dtype(at::kFloat)) / head_width;
  const at::Tensor rates = scaled(at::pow(theta, powers).reciprocal(), scaling);
  const at::Tensor angles = positions.to(at::kFloat).unsqueeze(1) * rates;
  return at::cat({angles.cos(), angles.sin()}, 1);
}

at::Tensor rotate_queries_and_keys(const at::Tensor& qkv, const at::Tensor& table,
                                   HeadCounts heads) {
  expect_shape("rotate_queries_and_keys", "qkv", qkv, {kAnySize, kAnySize});
  expect_shape("rotate_queries_and_keys", "table", table, {qkv.size(0), kAnySize});
  const std::int64_t width = table.size(1);
  if (width == 0 || width % 2 != 0 || qkv.size(1) != heads.total() * width) {
    throw Error(
        std::format("rotate_queries_and_keys: expected qkv to hold {} heads of an even width, got "
                    "{} columns and heads of {}",
                    heads.total(), qkv.size(1), width));
  }
  const std::int64_t columns = (heads.queries + heads.keys) * width;
  const Route route = route_for(Operation::Rotary, {qkv, table});
  if (route == Route::Gpu && cuda::takes_width(width / 2)) {
    const auto on_gpu = [&] { return cuda::rotate(qkv, table, columns); };
    if (const auto out = try_gpu_route(Operation::Rotary, on_gpu)) return *out;
  }
  return (route == Route::Cpu
              ? FusedRotary::apply(for_cpu_kernels(qkv), widened(table).contiguous(), columns)
              : rotary_reference(widened(qkv), table, columns))
      .to(qkv.scalar_type());
}

}  // namespace tactus::ops
