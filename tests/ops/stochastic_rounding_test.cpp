#include "ops/stochastic_rounding.h"

#include <ATen/Parallel.h>

#include <limits>

#include "ops/comparison.h"

namespace tactus::test {
namespace {

// `values` in bf16, by way of a sum.
at::Tensor stochastically(const at::Tensor& values, RandomKey key) {
  const at::Tensor sum = at::zeros(values.sizes(), at::device(test_device()).dtype(at::kBFloat16));
  ops::add_rounded(sum, values.to(test_device()), key);
  return sum.to(at::kCPU, at::kDouble);
}

// More tensors than a launch takes: empty, of several chunks, unaligned, transposed, and a part.
std::vector<ops::UpdatedTensors> tensors_to_update(ops::UpdateRule rule, at::ScalarType weights,
                                                   at::ScalarType state) {
  at::manual_seed(0);
  std::vector<ops::UpdatedTensors> all;
  for (std::int64_t i = 0; i < 31; ++i) {
    const auto drawn = [&](at::ScalarType type) {
      const at::Tensor values = at::rand({i == 1 ? 1201 : i, 16}).to(test_device(), type);
      if (i == 2) return values.flatten().slice(0, 1);
      return i == 3 ? values.t() : values;
    };
    all.push_back({drawn(weights), drawn(weights).sub_(0.5), {RandomKey(7)[i]}});
    if (rule != ops::UpdateRule::Plain) all[i].mean = drawn(state);
    if (rule != ops::UpdateRule::Adam) continue;
    all[i].variance = drawn(state);
    all[i].steps = at::full({}, i + 1, at::device(test_device()).dtype(at::kFloat));
  }
  all[20].rounding.boxes = {{20, 3, 0, 16, 5, 64}, {20, 5, 3, 16, 21, 64}, {20, 8, 8, 16, 40, 64}};
  return all;
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "stochastic rounding is unbiased, and differs with the key") {
  const ops::KernelScope scope(GENERATE(Kernels::Fused, Kernels::Reference));
  constexpr std::int64_t kCount = 40'001;
  constexpr double kGap = 0x1p-7;
  for (const double share : {0.01, 0.3, 0.5, -0.9}) {
    CAPTURE(share);
    const at::Tensor values = at::full({kCount}, std::copysign(1.0, share) + (share * kGap));
    const at::Tensor went_out = (stochastically(values, RandomKey(1)).abs() - 1) / kGap;
    CHECK((went_out.eq(0) | went_out.eq(1)).all().item<bool>());
    const double chance = std::abs(share);
    const double deviation = std::sqrt(chance * (1 - chance) / kCount);
    CHECK_THAT(went_out.mean().item<double>(), WithinAbs(chance, 4 * deviation));

    // Neither the next key nor the next element knows of it.
    const at::Tensor again = (stochastically(values, RandomKey(1)[0]).abs() - 1) / kGap;
    for (const at::Tensor& other : {again, went_out.roll(1)}) {
      CHECK_THAT((went_out * other).mean().item<double>(),
                 WithinAbs(chance * chance, 8 * deviation));
    }
  }
}

TEST_CASE_METHOD(OnEachDevice, "stochastic rounding keeps exact numbers, infinities and NaN") {
  const ops::KernelScope scope(GENERATE(Kernels::Fused, Kernels::Reference));
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const at::Tensor exact =
      at::tensor({0.0F, 1.0F, -0.375F, 0x1.FEp127F, kInfinity, -kInfinity}).repeat({50});
  // A GPU's own NaN has all bits set.
  const at::Tensor nans = at::tensor({0x7FFFFFFF, -1, 0x7F800001}).view(at::kFloat).repeat({50});
  for_each_instruction_set([&] {
    CHECK(stochastically(exact, RandomKey(1)).equal(exact.to(at::kDouble)));
    CHECK(stochastically(nans, RandomKey(1)).isnan().all().item<bool>());
    CHECK(stochastically(at::full({300}, 0x1.FE8p127), RandomKey(1)).isfinite().all().item<bool>());
  });
}

TEST_CASE_METHOD(OnEachDevice, "each rule of a rounded update matches its reference") {
  using enum ops::UpdateRule;
  const auto [rule, weights, state] = GENERATE(
      table<ops::UpdateRule, at::ScalarType, at::ScalarType>({{Adam, at::kBFloat16, at::kBFloat16},
                                                              {Adam, at::kFloat, at::kBFloat16},
                                                              {Momentum, at::kBFloat16, at::kFloat},
                                                              {Nesterov, at::kFloat, at::kBFloat16},
                                                              {Plain, at::kBFloat16, at::kFloat}}));
  const auto after_step = [&](Kernels kernels, bool is_skipped) {
    const ops::KernelScope scope(kernels);
    const ops::NoFallback no_fallback;
    const std::vector<ops::UpdatedTensors> all = tensors_to_update(rule, weights, state);
    const at::Tensor scale = at::full({}, 0.25, at::device(test_device()).dtype(at::kDouble));
    ops::rounded_update(all, {rule, 0.1, 0.01, 0.2, 0.9, 0.999, 1e-3},
                        {.on_device = scale, .skip = is_skipped ? scale > 0 : scale < 0});
    Tensors flat;
    for (const ops::UpdatedTensors& each : all) {
      for (const at::Tensor& tensor : {each.weight, each.gradient, each.mean, each.variance}) {
        if (tensor.defined()) flat.push_back(tensor.flatten().to(at::kCPU, at::kFloat));
      }
    }
    return at::cat(flat);
  };
  const at::Tensor expected = after_step(Kernels::Reference, false);
  const at::Tensor untouched = after_step(Kernels::Reference, true);
  CHECK(expected.ne(untouched).to(at::kFloat).mean().item<double>() > 0.7);
  CHECK(after_step(Kernels::Fused, true).equal(untouched));
  for_each_instruction_set([&] {
    const at::Tensor actual = after_step(Kernels::Fused, false);
    // The last bit of fp32 decides a rounding once in tens of thousands.
    CHECK(actual.isclose(expected, 1e-5, 1e-6).logical_not().sum().item<int>() < 20);
    CHECK(actual.allclose(expected, 0x1p-7, 1e-6));
  });
}

TEST_CASE("a rounded update of many tensors is a launch for every 28, and makes no wait") {
  EmulatedGpu gpu;
  const auto all = tensors_to_update(ops::UpdateRule::Adam, at::kBFloat16, at::kBFloat16);
  const at::Tensor scale = gpu.upload(at::ones({}, at::kDouble));
  ops::rounded_update(all, {.rule = ops::UpdateRule::Adam}, {1, scale, scale.isnan()});
  const GpuTraffic traffic = gpu.take_traffic();
  CHECK(traffic.kernels == 2);
  CHECK(traffic.waits == 0);
}

TEST_CASE("a rounded update whose kernel fails is made once, by the reference") {
  EmulatedGpu gpu;
  gpu.inject("RoundedUpdate", EmulatedGpu::Fault::Throws);
  CHECK(stochastically(at::ones({9}), RandomKey(1)).equal(at::ones({9}, at::kDouble)));
  CHECK_FALSE(ops::is_gpu_route_enabled(ops::Operation::OptimizerStep));
}

TEST_CASE("stochastic rounding does not depend on the threads") {
  const at::Tensor values = at::randn({100'003});
  const int threads = at::get_num_threads();
  at::set_num_threads(1);
  const at::Tensor alone = stochastically(values, RandomKey(1));
  at::set_num_threads(3);
  const at::Tensor together = stochastically(values, RandomKey(1));
  at::set_num_threads(threads);
  CHECK(together.equal(alone));
}

}  // namespace tactus::test
