// Each row's result depends on its own row of x alone. So with a frozen weight, the forward pass
// takes each row's gradient while its logits are at hand, and the backward pass only scales that. A
// trained weight's gradient is a sum over the rows, which must wait until their factors are known.
#include "tactus/ops/log_probs.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cmath>
#include <format>
#include <memory>

#include "ops/arguments.h"
#include "ops/autocast.h"
#include "ops/linear_routes.h"
#include "ops/log_prob_tiles.h"
#include "ops/recompute.h"
#include "ops/scoring.h"
#include "tactus/core/errors.h"

namespace tactus::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

void expect_temperature(double temperature) {
  if (!std::isfinite(temperature) || temperature <= 0) {
    throw Error(
        std::format("linear_log_probs: expected a temperature above 0, got {}", temperature));
  }
}

// Zeros, [rows], of which each has its row of `gradient` with respect to its row of x.
at::Tensor zeros_with_gradient(const at::Tensor& x, const at::Tensor& gradient) {
  return ((x - x.detach()) * gradient).sum(1);
}

// The CPU's kernel with a trained weight or bias. It takes what for_cpu_kernel() gives.
struct FusedLogProbs : torch::autograd::Function<FusedLogProbs> {
  static variable_list forward(AutogradContext* context, const at::Tensor& /*x*/,
                               const at::Tensor& weight, const at::Tensor& /*bias*/,
                               const std::optional<at::Tensor>& /*changes*/, const Scoring& given,
                               const LogProbOptions& options) {
    const Scoring in = with_cpu_factors(given);
    const CpuScores scores = score_on_cpu(in, {}, options);
    context->save_for_backward(
        {in.x, in.weight, in.bias, in.targets, in.changes.classes, in.changes.values});
    context->saved_data["temperature"] = options.temperature;
    context->saved_data["trains_weight"] = weight.requires_grad();
    variable_list results = {scores.correct};
    if (options.with_entropy) results.push_back(scores.entropies);
    context->mark_non_differentiable(results);
    results.push_back(-scores.losses);
    return results;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const CpuScores scores =
        score_on_cpu({saved[0],
                      saved[1],
                      saved[2],
                      saved[3],
                      0,
                      -grads.back().contiguous(),
                      {saved[4], saved[5]}},
                     {.of_rows = true, .of_weight = context->saved_data["trains_weight"].toBool()},
                     {.temperature = context->saved_data["temperature"].toDouble()});
    return {scores.grad_x, scores.grad_weight, scores.grad_bias, scores.grad_changes, {}, {}};
  }
};

LogProbs fused_log_probs(const Scoring& in, const LogProbOptions& options) {
  const bool wants_gradient = in.wants_gradient();
  if (wants_gradient && (in.weight.requires_grad() || in.bias.requires_grad())) {
    const variable_list results =
        FusedLogProbs::apply(in.x, in.weight, in.bias, if_defined(in.changes.values), in, options);
    return {results.back(), options.with_entropy ? results[1] : at::Tensor(), results[0]};
  }
  const CpuScores scores = score_on_cpu(with_cpu_factors(in), {.of_rows = wants_gradient}, options);
  at::Tensor losses = scores.losses;
  if (wants_gradient) losses = losses + zeros_with_gradient(in.x, scores.grad_x);
  if (scores.grad_changes.defined()) {
    losses = losses + zeros_with_gradient(in.changes.values, scores.grad_changes);
  }
  return {-losses, scores.entropies, scores.correct};
}

LogProbs with_eager_gradient(const TileScorer& score, const at::Tensor& x,
                             const at::Tensor& targets) {
  const at::Tensor leaf = x.detach().requires_grad_();
  LogProbs result = score(leaf, targets);
  const NoAutocast as_in_any_backward_pass;
  const at::Tensor gradient = torch::autograd::grad({result.values.sum()}, {leaf})[0];
  result.values = result.values.detach() + zeros_with_gradient(x, gradient);
  return result;
}

LogProbs with_recomputed_logits(const TileScorer& score, const at::Tensor& x,
                                const at::Tensor& targets,
                                const std::vector<at::Tensor>& parameters) {
  const auto rest = std::make_shared<LogProbs>();
  const auto values_of = [score, targets, rest](const at::Tensor& tile) {
    const LogProbs all = score(tile, targets);
    *rest = {{}, all.entropy, all.is_likeliest};
    return all.values;
  };
  const at::Tensor values = recomputed(values_of, x, parameters);
  return {values, rest->entropy, rest->is_likeliest};
}

at::Tensor joined_field(const std::vector<LogProbs>& tiles, at::Tensor LogProbs::* field) {
  std::vector<at::Tensor> parts;
  parts.reserve(tiles.size());
  for (const LogProbs& tile : tiles) parts.push_back(tile.*field);
  return parts.size() > 1 && parts.front().defined() ? at::cat(parts) : parts.front();
}

}  // namespace

at::Tensor tempered(const at::Tensor& logits, double temperature) {
  expect_temperature(temperature);
  return temperature == 1 ? widened(logits) : widened(logits) / temperature;
}

LogProbs log_probs_of(const at::Tensor& logits, const at::Tensor& targets,
                      const LogProbOptions& options) {
  const auto at_targets = [&](const at::Tensor& all) {
    return all.gather(1, targets.unsqueeze(1)).squeeze(1);
  };
  const at::Tensor all = tempered(logits, options.temperature).log_softmax(1);
  const at::Tensor values = at_targets(all);
  const at::NoGradGuard no_gradients;
  return {values, options.with_entropy ? at::special_entr(all.exp()).sum(1) : at::Tensor(),
          at_targets(logits).eq(logits.amax(1))};
}

LogProbs tiled_log_probs(const TileScorer& score, const at::Tensor& x, const at::Tensor& targets,
                         std::vector<at::Tensor> parameters, std::int64_t tile_rows) {
  std::erase_if(parameters, [](const at::Tensor& each) { return !each.requires_grad(); });
  const std::vector<at::Tensor> x_tiles = x.split(tile_rows);
  const std::vector<at::Tensor> target_tiles = targets.split(tile_rows);
  const bool wants_gradient =
      at::GradMode::is_enabled() && (x.requires_grad() || !parameters.empty());
  std::vector<LogProbs> tiles;
  for (std::size_t i = 0; i < x_tiles.size(); ++i) {
    if (wants_gradient && parameters.empty()) {
      tiles.push_back(with_eager_gradient(score, x_tiles[i], target_tiles[i]));
    } else if (wants_gradient && i + 1 < x_tiles.size()) {
      tiles.push_back(with_recomputed_logits(score, x_tiles[i], target_tiles[i], parameters));
    } else {
      // The backward pass begins with the last tile, so that one's logits may as well be kept.
      tiles.push_back(score(x_tiles[i], target_tiles[i]));
    }
  }
  return {joined_field(tiles, &LogProbs::values), joined_field(tiles, &LogProbs::entropy),
          joined_field(tiles, &LogProbs::is_likeliest)};
}

LogProbs linear_log_probs(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                          const at::Tensor& targets, const LogProbOptions& options) {
  return linear_log_probs(x, weight, bias, targets, options, {});
}

LogProbs linear_log_probs(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                          const at::Tensor& targets, const LogProbOptions& options,
                          const LogitChanges& changes) {
  const Scoring in{.x = x, .weight = weight, .bias = bias, .targets = targets, .changes = changes};
  in.check("linear_log_probs");
  expect_temperature(options.temperature);
  if (multiplies_on_cpu(Operation::CrossEntropy, x, weight, bias)) {
    LogProbs padded = fused_log_probs(for_cpu_kernel(in), options);
    for (at::Tensor* const each : {&padded.values, &padded.entropy, &padded.is_likeliest}) {
      if (each->defined()) *each = each->narrow(0, 0, x.size(0));
    }
    return padded;
  }

  // The changes go into the tiles as further columns of x.
  const bool has_changes = changes.values.defined();
  const auto score = [weight, bias, options, has_changes, changed = changes.classes](
                         const at::Tensor& tile, const at::Tensor& own_targets) {
    Scoring own{.x = tile, .weight = weight, .bias = bias};
    if (has_changes) {
      own.x = tile.slice(1, 0, weight.size(1));
      own.changes = {changed, tile.slice(1, weight.size(1))};
    }
    const at::Tensor logits = logits_of(own);
    const std::int64_t classes = weight.size(0);
    return log_probs_of(logits.size(1) > classes ? logits.narrow(1, 0, classes) : logits,
                        own_targets, options);
  };
  const at::Tensor input = has_changes ? at::cat({x, changes.values.to(x.dtype())}, 1) : x;
  if (KernelScope::current() == Kernels::Reference) return score(input, targets);
  return tiled_log_probs(score, input, targets, {weight, bias},
                         log_prob_tile_rows(weight.size(0), !x.is_cpu()));
}

}  // namespace tactus::ops
