#include "nn/reference.h"

#include "tactus/nn/scope.h"

namespace tactus::test {
namespace {

at::Tensor plain_linear(const torch::nn::Module& linear, const at::Tensor& x) {
  return at::linear(x, parameter_of(linear, "weight"), parameter_of(linear, "bias"));
}

}  // namespace

TEST_CASE("a Linear adds its bias, or hands it on") {
  at::manual_seed(1);
  const nn::Linear linear(6, 4);
  randomize(linear);
  const at::Tensor x = random_input(5, 6);
  check_same_function(linear.forward(x), plain_linear(linear, x), parameters_and(linear, {x}));
  const auto [values, bias] = linear.product(x);
  check_same_function(values + bias, plain_linear(linear, x), parameters_and(linear, {x}));
}

TEST_CASE("a stack of Linears gives their results side by side") {
  at::manual_seed(1);
  torch::nn::Module model;
  const nn::Scope scope(model);
  const std::vector stack = {scope.linear("first", 6, 4), scope.linear("second", 6, 3)};
  randomize(model);
  const at::Tensor x = random_input(5, 6);
  const auto plain = [&] {
    return at::cat({plain_linear(*stack[0], x), plain_linear(*stack[1], x)}, 1);
  };
  check_same_function(nn::Linear::forward(stack, x), plain(), parameters_and(model, {x}));
  const auto [values, bias] = nn::Linear::product(stack, x);
  check_same_function(values + bias, plain(), parameters_and(model, {x}));
}

TEST_CASE("a Linear's parameters have PEFT's names, and a new adapter changes nothing") {
  nn::Linear linear(6, 4, true, {}, nn::WeightLayout::InByOut);
  const at::Tensor x = random_input(5, 6);
  const at::Tensor before = linear.forward(x);
  linear.weight().add_adapter(2, 1);
  CHECK(linear.forward(x).equal(before));
  CHECK(linear.named_parameters().keys() ==
        Strings{"weight", "bias", "lora_A.weight", "lora_B.weight"});
  CHECK(parameter_of(linear, "weight").sizes().vec() == std::vector<std::int64_t>{6, 4});
}

TEST_CASE("each norm is its formula, alone and fused with the sum before it") {
  at::manual_seed(1);
  const nn::NormOptions options =
      GENERATE(nn::NormOptions{.epsilon = 0.1}, nn::NormOptions{.epsilon = 0.1, .has_bias = false},
               nn::NormOptions{.epsilon = 0.1, .has_bias = false, .is_rms = true});
  CAPTURE(options.has_bias, options.is_rms);
  torch::nn::Module model;
  const std::shared_ptr<nn::Norm> norm = nn::Scope(model).norm("norm", 10, options);
  randomize(model);
  const auto plain = [&](const at::Tensor& x) {
    const at::Tensor weight = parameter_of(*norm, "weight");
    if (options.is_rms) return x * (x.square().mean(1, true) + 0.1).rsqrt() * weight;
    return at::layer_norm(x, {10}, weight,
                          options.has_bias ? parameter_of(*norm, "bias") : at::Tensor(), 0.1);
  };
  const at::Tensor x = random_input(5, 10);
  const at::Tensor residual = random_input(5, 10);
  const at::Tensor bias = at::randn({10}).requires_grad_();
  check_same_function(norm->forward(x), plain(x), parameters_and(model, {x}));

  const ops::Forked post = norm->fork(x, {.bias = bias, .residual = residual});
  check_same_function(post.stream + (2 * post.for_products), 3 * plain(x + bias + residual),
                      parameters_and(model, {x, residual, bias}));
  const ops::Forked pre = norm->fork_sum(x, {.residual = residual});
  check_same_function(at::cat({pre.stream, pre.for_products}),
                      at::cat({x + residual, plain(x + residual)}),
                      parameters_and(model, {x, residual}));
}

}  // namespace tactus::test
