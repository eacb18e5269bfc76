#include "tactus/ops/log_probs.h"

#include <torch/csrc/autograd/autograd.h>

#include "ops/comparison.h"
#include "ops/log_prob_tiles.h"
#include "ops/logit_changes.h"
#include "tactus/ops/linear.h"

namespace tactus::test {
namespace {

// A constant of a Comparison, in double precision where the input `like` is.
at::Tensor constant_beside(const at::Tensor& values, const at::Tensor& like) {
  return values.to(like.device(),
                   like.scalar_type() == at::kDouble ? at::kDouble : values.scalar_type());
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "log-probabilities and entropies are those of a plain softmax") {
  at::manual_seed(0);
  const ops::KernelScope kernels(GENERATE(Kernels::Fused, Kernels::Reference));
  const bool is_trained = GENERATE(false, true);
  const std::int64_t rows = GENERATE(0, 7, 400);
  const at::Tensor x = at::randn({rows, 8});
  const at::Tensor weight = at::randn({700, 8});
  const at::Tensor bias = at::randn({700});
  // A whole block of the CPU's kernel, and some of the next.
  bias.slice(0, 0, 300).fill_(-INFINITY);
  const at::Tensor all = (at::linear(x, weight, bias).to(at::kDouble) / 0.7).log_softmax(1);
  const at::Tensor targets =
      at::where(at::rand({rows}) < 0.5, all.argmax(1), at::randint(300, 700, {rows}, at::kLong));
  const at::Tensor allowed = all.slice(1, 300);

  const c10::Device device = test_device();
  for_each_instruction_set([&] {
    const ops::LogProbs found = ops::linear_log_probs(
        x.to(device), weight.to(device).clone().requires_grad_(is_trained), bias.to(device),
        targets.to(device), {.temperature = 0.7, .with_entropy = true});
    check_close(found.values, all.gather(1, targets.unsqueeze(1)).squeeze(1), 1e-6);
    check_close(found.entropy, -(allowed.exp() * allowed).sum(1), 1e-5);
    CHECK(found.is_likeliest.cpu().equal(all.argmax(1).eq(targets)));
    CHECK(found.values.requires_grad() == is_trained);
    CHECK_FALSE(found.entropy.requires_grad());
  });
}

TEST_CASE_METHOD(OnEachDevice, "log-probabilities have their reference's gradients") {
  at::manual_seed(0);
  const Precision precision = any_precision();
  const std::int64_t rows = GENERATE(9, 400);
  constexpr std::int64_t kClasses = 301;
  const at::Tensor changed = at::tensor({kClasses - 1, std::int64_t{2}}).to(test_device());
  const at::Tensor targets = at::randint(kClasses, {rows}, at::kLong).to(test_device());
  targets.slice(0, 0, 2).copy_(changed);
  const at::Tensor weight = at::randn({kClasses, 8}) / 3;
  const Tensors of_rows = {at::randn({rows, 8}), at::randn({rows, 2})};
  const ops::LogProbOptions options{.temperature = 1.3};

  SECTION("with a trained weight and bias") {
    Comparison{precision,
               {only_if(precision != Precision::Fp16, "FusedLogProbs")},
               {only_if(precision != Precision::Fp32, "FusedGpuLinear")}}
        .check(
            [&](const Tensors& in) {
              return ops::linear_log_probs(in[0], in[2], in[3], targets, options, {changed, in[1]})
                  .values;
            },
            {of_rows[0], of_rows[1], weight, at::randn({kClasses})});
  }
  SECTION("with a frozen weight in bf16, which leaves no matmul for the backward pass") {
    Comparison{precision}.check(
        [&](const Tensors& in) {
          const at::Tensor frozen = constant_beside(weight.to(at::kBFloat16), in[0]);
          return ops::linear_log_probs(in[0], frozen, {}, targets, options, {changed, in[1]})
              .values;
        },
        of_rows);
  }
}

TEST_CASE("tiles make their logits once, and again only for a trained weight") {
  at::manual_seed(0);
  const auto [is_trained, has_gradients, times] =
      GENERATE(table<bool, bool, int>({{false, true, 3}, {true, true, 5}, {true, false, 3}}));
  const at::Tensor x = at::randn({10, 4}).requires_grad_();
  const at::Tensor weight = at::randn({6, 4}).requires_grad_(is_trained);
  const at::Tensor targets = at::randint(6, {10}, at::kLong);
  int calls = 0;
  const auto score = [&](const at::Tensor& tile, const at::Tensor& own) {
    ++calls;
    return ops::log_probs_of(ops::linear(tile, weight), own, {.with_entropy = true});
  };
  const at::AutoGradMode mode(has_gradients);
  const ops::LogProbs tiled = ops::tiled_log_probs(score, x, targets, {weight, {}}, 4);
  const Tensors leaves = is_trained ? Tensors{x, weight} : Tensors{x};
  const at::Tensor slopes = at::randn({10});
  const auto results_of = [&](const ops::LogProbs& scores) {
    Tensors all =
        has_gradients ? torch::autograd::grad({scores.values}, leaves, {slopes}) : Tensors();
    all.insert(all.end(), {scores.values, scores.entropy, scores.is_likeliest.to(at::kFloat)});
    return all;
  };
  const Tensors found = results_of(tiled);
  CHECK(calls == times);
  const Tensors expected = results_of(score(x, targets));
  for (std::size_t i = 0; i < expected.size(); ++i) check_close(found[i], expected[i], 1e-5);
}

TEST_CASE("log-probabilities refuse a wrong target or temperature, and keep a NaN") {
  const at::Tensor x = at::ones({2, 4});
  const at::Tensor weight = at::ones({3, 4});
  const at::Tensor targets = at::tensor({0, 2}, at::kLong);
  CHECK_FALSE(ops::linear_log_probs(x, weight, {}, targets).entropy.defined());
  CHECK_THROWS_WITH(ops::linear_log_probs(x, weight, {}, targets + 1),
                    "linear_log_probs: expected targets from 0 to 2, got 1 to 3");
  CHECK_THROWS_WITH(ops::linear_log_probs(x, weight, {}, targets, {.temperature = 0}),
                    "linear_log_probs: expected a temperature above 0, got 0");
  weight[1][0] = NAN;
  const ops::LogProbs spoilt =
      ops::linear_log_probs(x, weight, {}, targets, {.with_entropy = true});
  CHECK(spoilt.values.isnan().all().item<bool>());
  CHECK(spoilt.entropy.isnan().all().item<bool>());
}

}  // namespace tactus::test
