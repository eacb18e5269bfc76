// What single operations hold of a GPU's memory.
#include "device/test_device.h"
#include "ops/autocast.h"
#include "support/toys.h"
#include "tactus/nn/embedding.h"
#include "tactus/ops/attention.h"
#include "tactus/ops/linear.h"

namespace tactus::test {
namespace {

struct MeasuredOperations {
  at::Tensor filled(at::IntArrayRef sizes, at::ScalarType type) {
    return at::full(sizes, 0.01, at::device(device.device()).dtype(type));
  }
  /// The most that `work` holds beyond what there was.
  std::int64_t peak_of(const std::function<void()>& work) {
    const std::int64_t before = device.bytes();
    device.reset_peak();
    work();
    return device.peak_bytes() - before;
  }
  at::Tensor in(Precision precision, const std::function<at::Tensor()>& forward) {
    const ops::AutocastScope autocast(device.device().type(), precision);
    return forward();
  }

  TestDevice device;
};

constexpr std::int64_t kTableRows = 4001;
constexpr std::int64_t kTableWidth = 64;
constexpr std::int64_t kTableBytes = 2 * kTableRows * kTableWidth;

}  // namespace

TEST_CASE_METHOD(MeasuredOperations,
                 "a matmul with frozen bf16 weights keeps neither its input nor a copy of them") {
  // The last two are a T4's.
  const Precision precision = GENERATE(Precision::Bf16, Precision::Fp16, Precision::Fp32);
  const std::vector<at::Tensor> weights = filled({384, 256}, at::kBFloat16).split(128);
  const at::Tensor leaf = filled({64, 256}, ops::scalar_type_of(precision)).requires_grad_();
  const std::int64_t before = device.bytes();
  const at::Tensor out = in(precision, [&] { return ops::stacked_linear(leaf * 2, weights); });
  CHECK(device.bytes() - before == std::ssize(weights) * 128 * 64 * out.element_size());
  out.sum().backward();
  CHECK(leaf.grad().defined());
}

TEST_CASE_METHOD(MeasuredOperations,
                 "bf16 weights are not copied, and are one matmul if they are adjacent") {
  const bool are_adjacent = GENERATE(true, false);
  std::vector<at::Tensor> weights = filled({384, 256}, at::kBFloat16).split(128);
  for (at::Tensor& weight : weights) {
    weight = (are_adjacent ? weight.detach() : weight.clone()).requires_grad_();
  }
  const at::Tensor x = filled({2, 256}, at::kBFloat16);
  at::Tensor out;
  device.take_traffic();
  CHECK(peak_of([&] {
          out = in(Precision::Bf16, [&] { return ops::stacked_linear(x, weights); });
        }) == 2 * 2 * 384);
  const GpuTraffic traffic = device.take_traffic();
  CHECK(traffic.kernels + traffic.all_library_calls() == (are_adjacent ? 1 : 3));
  CHECK(peak_of([&] { out.sum().backward(); }) < 2 * 390 * 256);
}

TEST_CASE_METHOD(MeasuredOperations, "a tied bf16 table's gradient takes at most three tables") {
  const nn::Embedding words(filled({kTableRows, kTableWidth}, at::kBFloat16), {});
  const at::Tensor ids = at::arange(2, device.device());
  const std::int64_t peak = peak_of([&] {
    in(Precision::Bf16, [&] {
      return words.weight().cross_entropy(words.forward(ids), {}, ids).loss;
    }).backward();
  });
  CHECK(words.parameters()[0].grad().scalar_type() == at::kBFloat16);
  // The head's, the lookup's, and their sum.
  CHECK(peak < kTableBytes * 31 / 10);
}

TEST_CASE_METHOD(MeasuredOperations, "rows that train in a frozen table need no copy of it") {
  nn::Embedding words(filled({kTableRows, kTableWidth}, at::kBFloat16), {});
  words.weight().freeze(nn::Narrowing::Always);
  words.weight().train_rows({1, 7});
  words.to(device.device());
  const at::Tensor ids = at::arange(2, device.device());
  const std::int64_t peak = peak_of([&] {
    in(Precision::Bf16, [&] {
      return words.weight().cross_entropy(words.forward(ids), {}, ids).loss;
    }).backward();
  });
  CHECK(peak < kTableBytes / 4);
}

TEST_CASE_METHOD(MeasuredOperations, "a window in fp32 takes memory in proportion to the tokens") {
  const auto peak_with = [&](std::int64_t length) {
    const at::Tensor qkv = filled({length + 20, 48}, at::kFloat).requires_grad_();
    return peak_of([&] {
      ops::attention(qkv, {0, 10, 20, length + 20}, 2, {}, {}, {.window = 64}).sum().backward();
    });
  };
  const std::int64_t of_long_row = peak_with(2048);
  CHECK(of_long_row < peak_with(1024) * 21 / 10);
  CHECK(of_long_row < std::int64_t{2048} * 2048 * 4 / 2);
}

}  // namespace tactus::test
