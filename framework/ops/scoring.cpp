#include "ops/scoring.h"

#include <ATen/ATen.h>
#include <ATen/ceil_div.h>
#include <ATen/core/grad_mode.h>

#include <algorithm>
#include <array>
#include <format>
#include <span>

#include "ops/arguments.h"
#include "ops/autocast.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/multiply.h"
#include "ops/cross_entropy_tiles.h"
#include "ops/gpu.h"
#include "ops/linear_routes.h"
#include "tactus/core/errors.h"

namespace tactus::ops {

void Scoring::check(std::string_view operation) const {
  expect_shape(operation, "x", x, {kAnySize, kAnySize});
  expect_shape(operation, "weight", weight, {kAnySize, x.size(1)});
  if (bias.defined()) expect_shape(operation, "bias", bias, {weight.size(0)});
  expect_shape(operation, "targets", targets, {x.size(0)});
  if (row_weights.defined()) expect_shape(operation, "row_weights", row_weights, {x.size(0)});
  if (changes.classes.defined()) {
    expect_shape(operation, "changes", changes.values, {x.size(0), changes.classes.numel()});
  }
  // On a GPU this would make the host wait; there a wrong target makes a bad step.
  if (!is_gpu(targets.device()) &&
      targets.lt(0).logical_or(targets.ge(weight.size(0))).any().item<bool>()) {
    throw Error(std::format("{}: expected targets from 0 to {}, got {} to {}", operation,
                            weight.size(0) - 1, targets.min().item<std::int64_t>(),
                            targets.max().item<std::int64_t>()));
  }
}

Scoring Scoring::some_rows(std::int64_t first, std::int64_t count) const {
  Scoring part = *this;
  for (at::Tensor* const each : {&part.x, &part.targets, &part.row_weights, &part.changes.values}) {
    if (each->defined()) *each = each->narrow(0, first, count);
  }
  return part;
}

bool Scoring::wants_gradient() const {
  return at::GradMode::is_enabled() &&
         std::ranges::any_of(std::array{x, weight, bias, changes.values},
                             [](const at::Tensor& each) { return each.requires_grad(); });
}

at::Tensor logits_of(const Scoring& in) {
  const at::TensorList biases = in.bias.defined() ? at::TensorList(in.bias) : at::TensorList();
  at::Tensor logits = padded_linear_on_gpu(in.x, in.weight, biases);
  if (!logits.defined()) logits = library_linear(in.x, in.weight, in.bias);
  if (in.changes.values.defined()) {
    logits.index_add_(1, in.changes.classes, in.changes.values.to(logits.dtype()));
  }
  return logits;
}

Scoring for_cpu_kernel(Scoring in) {
  const std::int64_t count = in.x.size(0);
  const bool is_bf16 = AutocastScope::current(c10::kCPU) == Precision::Bf16;
  if (!in.bias.defined()) in.bias = at::zeros({in.weight.size(0)});
  in.changes.values = widened(in.changes.values);
  if (const std::int64_t more = is_bf16 ? cpu::padded_row_count(count) - count : 0; more > 0) {
    for (at::Tensor* const each : {&in.x, &in.changes.values}) {
      if (each->defined()) *each = at::constant_pad_nd(*each, {0, 0, 0, more});
    }
    // They repeat a target, since a bias may rule out any other.
    in.targets = at::cat({in.targets, in.targets[0].expand({more})});
    in.row_weights = at::constant_pad_nd(
        in.row_weights.defined() ? in.row_weights : at::ones({count}), {0, more});
  }
  for (at::Tensor* const each : {&in.x, &in.weight, &in.bias, &in.targets, &in.row_weights,
                                 &in.changes.classes, &in.changes.values}) {
    if (each->defined()) *each = each->contiguous();
  }
  return in;
}

Scoring with_cpu_factors(Scoring in) {
  in.x = as_cpu_factor(in.x);
  in.weight = as_cpu_factor(in.weight);
  return in;
}

CpuScores score_on_cpu(const Scoring& in, WantedGradients wanted, const LogProbOptions& options) {
  const std::int64_t rows = in.x.size(0);
  const std::int64_t classes = in.weight.size(0);
  const std::int64_t most_rows = cross_entropy_tile_rows(classes, /*is_on_gpu=*/false);
  const std::int64_t tiles = std::max<std::int64_t>(1, at::ceil_div(rows, most_rows));
  const std::int64_t unit = in.x.scalar_type() == at::kBFloat16 ? cpu::kRowMultiple : 1;
  const auto start_of = [&](std::int64_t tile) { return rows / unit * tile / tiles * unit; };
  const auto room = [](bool is_wanted, at::IntArrayRef shape) {
    return is_wanted ? at::empty(shape, at::kFloat) : at::Tensor();
  };
  const at::Tensor scratch =
      room(wanted.of_rows, {at::ceil_div(rows / unit, tiles) * unit, classes});
  std::span<const std::int64_t> changed;
  if (const at::Tensor& ids = in.changes.classes; ids.defined()) {
    changed = std::span(ids.const_data_ptr<std::int64_t>(), ids.numel());
  }
  CpuScores out{.losses = room(true, {rows}),
                .entropies = room(options.with_entropy, {rows}),
                .correct = at::empty({rows}, at::kBool),
                .grad_x = room(wanted.of_rows, in.x.sizes()),
                .grad_weight = room(wanted.of_weight, in.weight.sizes()),
                .grad_bias = room(wanted.of_rows, {classes}),
                .grad_changes = room(wanted.of_rows && in.changes.values.defined(),
                                     {rows, std::ssize(changed)})};

  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    const std::int64_t first = start_of(tile);
    const std::int64_t count = start_of(tile + 1) - first;
    const auto own = [&](const at::Tensor& all) {
      return all.defined() ? matrix(all).some_rows(first, count) : cpu::Matrix{};
    };
    const auto own_numbers = [&](const at::Tensor& all) {
      return all.defined() ? floats(all) + first : nullptr;
    };
    const cpu::CrossEntropyGradients grad{
        own(out.grad_x).data, floats(out.grad_weight), floats(out.grad_bias),
        tile == 0 ? cpu::Output::Overwrite : cpu::Output::Accumulate, own(out.grad_changes)};
    cpu::linear_cross_entropy({.x = mixed(in.x).some_rows(first, count),
                               .weight = mixed(in.weight),
                               .bias = floats(in.bias),
                               .changed_classes = changed,
                               .changes = own(in.changes.values),
                               .targets = in.targets.const_data_ptr<std::int64_t>() + first,
                               .row_weights = own_numbers(in.row_weights),
                               .smoothing = static_cast<float>(in.smoothing),
                               .scale = static_cast<float>(1 / options.temperature),
                               .scratch = floats(scratch),
                               .losses = own_numbers(out.losses),
                               .entropies = own_numbers(out.entropies),
                               .correct = out.correct.data_ptr<bool>() + first},
                              wanted.of_rows ? &grad : nullptr);
  }
  return out;
}

}  // namespace tactus::ops
