#include "ops/comparison.h"
#include "tactus/ops/batch_norm.h"
#include "tactus/ops/convolution.h"

namespace tactus::test {
namespace {

ops::BatchNormState batch_norm_state(const at::Tensor& weight, const at::Tensor& bias,
                                     bool is_training) {
  const at::Tensor ramp = at::linspace(0.5, 2, weight.size(0), weight.options());
  return {weight, bias, ramp - 1, ramp, is_training};
}

}  // namespace

TEST_CASE("batch_norm matches LibTorch's, with a residual and a ReLU") {
  at::manual_seed(0);
  const std::int64_t channels = GENERATE(5, 35);
  const bool is_training = GENERATE(true, false);
  const bool has_residual = GENERATE(true, false);
  const bool has_relu = GENERATE(true, false);
  CAPTURE(is_training, has_residual, has_relu);
  Tensors inputs = {at::randn({3, channels, 7, 5}), at::randn({channels}), at::randn({channels})};
  // It is added in the type of x, so it is one that bf16 can hold.
  if (has_residual) inputs.push_back(at::randn_like(inputs[0], at::kBFloat16).to(at::kFloat));
  Comparison{GENERATE(Precision::Fp32, Precision::Bf16), {"FusedBatchNorm"}}.check(
      [&](const Tensors& in) {
        return ops::batch_norm(in[0], batch_norm_state(in[1], in[2], is_training),
                               {has_residual ? in[3] : at::Tensor(), has_relu});
      },
      inputs);
}

TEST_CASE("batch_norm keeps LibTorch's running statistics, also far from zero") {
  at::manual_seed(0);
  const at::Tensor x = at::randn({8, 19, 12, 12}) + 1000;
  const auto state = batch_norm_state(at::ones({19}), at::zeros({19}), true);
  const at::Tensor mean = state.running_mean.to(at::kDouble);
  const at::Tensor variance = state.running_var.to(at::kDouble);
  at::batch_norm(x.to(at::kDouble), {}, {}, mean, variance, true, 0.1, 1e-5, false);
  ops::batch_norm(x, state);
  check_close(state.running_mean, mean, 1e-6);
  check_close(state.running_var, variance, 1e-6);
}

TEST_CASE("batch_norm keeps NaN, and makes none of a batch that has one pixel") {
  const ops::KernelScope kernels(GENERATE(Kernels::Fused, Kernels::Reference));
  const auto state = batch_norm_state(at::ones({3}), at::zeros({3}), true);
  const at::Tensor variance = state.running_var.clone();
  CHECK(ops::batch_norm(at::ones({1, 3, 1, 1}), state).isfinite().all().item<bool>());
  CHECK(state.running_var.equal(variance));
  CHECK(ops::batch_norm(at::full({2, 3, 2, 2}, NAN), state, {.relu = true})
            .isnan()
            .all()
            .item<bool>());
}

TEST_CASE("Winograd's convolution matches LibTorch's") {
  at::manual_seed(0);
  // Whole tiles, partial ones, and enough for several chunks that end inside an image.
  const auto shape =
      GENERATE(std::array<std::int64_t, 4>{4, 16, 8, 8}, std::array<std::int64_t, 4>{3, 19, 7, 10},
               std::array<std::int64_t, 4>{3, 17, 57, 50});
  Comparison{Precision::Fp32, {"WinogradConvolution"}}.check(
      [](const Tensors& in) { return ops::convolve(in[0], in[1]); },
      {at::randn(shape), at::randn({21, shape[1], 3, 3})});
}

TEST_CASE("a convolution gives the same gradient whether the other one is wanted or not") {
  at::manual_seed(0);
  const Tensors values = {at::randn({4, 16, 8, 8}), at::randn({16, 16, 3, 3})};
  const auto gradient_of = [&](std::size_t wanted, bool wants_both) {
    const Tensors in = {values[0].clone().requires_grad_(wants_both || wanted == 0),
                        values[1].clone().requires_grad_(wants_both || wanted == 1)};
    ops::convolve(in[0], in[1]).square().sum().backward();
    return in[wanted].grad();
  };
  const std::size_t wanted = GENERATE(0, 1);
  CHECK(gradient_of(wanted, false).equal(gradient_of(wanted, true)));
}

}  // namespace tactus::test
