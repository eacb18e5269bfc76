#include "ops/add_product.h"
#include "ops/arguments.h"
#include "ops/comparison.h"
#include "ops/cpu/multiply.h"
#include "tactus/ops/attention.h"
#include "tactus/ops/layer_norm.h"
#include "tactus/ops/linear.h"

namespace tactus::test {
namespace {

using Multiply = decltype(&ops::cpu::multiply);

// Small whole numbers, whose products and sums are exact in fp32 and in any order.
at::Tensor whole_numbers(std::int64_t height, std::int64_t width, at::ScalarType type) {
  return at::randint(-9, 10, {height, width}).to(type);
}

// In each layout that the operations use: slices of wider matrices, and either factor transposed.
void check_products(Multiply multiply, at::ScalarType factors, at::ScalarType result) {
  using ops::cpu::Output;
  at::manual_seed(0);
  const std::int64_t rows = GENERATE(1, 7, 131);
  const std::int64_t depth = GENERATE(1, 3, 200);
  const std::int64_t columns = GENERATE(1, 37);
  const int transposed = GENERATE(0, 1, 2);
  const Output output = GENERATE(Output::Overwrite, Output::Accumulate);
  CAPTURE(factors, result, rows, depth, columns, transposed, output);
  const at::Tensor a = transposed == 1 ? whole_numbers(depth, rows + 5, factors)
                                       : whole_numbers(rows, depth + 5, factors);
  const at::Tensor b = transposed == 2 ? whole_numbers(columns, depth, factors)
                                       : whole_numbers(depth, columns, factors);
  const at::Tensor c = whole_numbers(rows, columns + 5, result);

  const at::Tensor left = a.slice(1, 2, -3).to(at::kDouble);
  const at::Tensor right = b.to(at::kDouble);
  const at::Tensor expected = c.to(at::kDouble);
  expected.slice(1, 2, -3).addmm_(transposed == 1 ? left.t() : left,
                                  transposed == 2 ? right.t() : right,
                                  output == Output::Accumulate ? 1 : 0);

  const ops::cpu::MixedMatrix part = ops::mixed(a).slice(2, a.size(1) - 5);
  multiply(transposed == 1 ? part.t() : part, transposed == 2 ? ops::mixed(b).t() : ops::mixed(b),
           ops::mixed(c).slice(2, columns), output);
  CHECK(c.equal(expected.to(result)));
}

void with_primitive(const ops::cpu::MixedMatrix& a, const ops::cpu::MixedMatrix& b,
                    const ops::cpu::MixedMatrix& c, ops::cpu::Output output) {
  ops::cpu::onednn_matmul(a, b, c, {output});
}

}  // namespace

TEST_CASE("a product in bf16 sums in fp32, and rounds once") {
  check_products(ops::cpu::multiply, at::kBFloat16, GENERATE(at::kFloat, at::kBFloat16));
}

TEST_CASE("oneDNN's primitive takes each layout in fp32") {
  if (ops::cpu::gemm_library() != "oneDNN") SKIP("this build has no oneDNN");
  check_products(with_primitive, at::kFloat, at::kFloat);
}

TEST_CASE("oneDNN's primitive takes each layout in bf16") {
  if (!ops::cpu::has_bf16_products()) SKIP("it needs oneDNN and a CPU with bf16 instructions");
  check_products(with_primitive, at::kBFloat16, GENERATE(at::kFloat, at::kBFloat16));
}

TEST_CASE("a bias is added to a product in bf16 before it is rounded") {
  at::manual_seed(0);
  const std::int64_t rows = GENERATE(3, 64, 131);
  const at::Tensor x = whole_numbers(rows, 200, at::kBFloat16);
  const at::Tensor weight = whole_numbers(37, 200, at::kFloat);
  // With more digits than bf16 holds.
  const at::Tensor bias = at::randint(-5000, 5000, {37}) / 16.0;
  const at::Tensor expected = at::linear(x.to(at::kFloat), weight, bias).to(at::kBFloat16);
  const ops::AutocastScope autocast(c10::kCPU, Precision::Bf16);
  CHECK(ops::linear(x, weight, bias).equal(expected));
}

TEST_CASE("attention in bf16 matches its reference at round lengths, whose products are in bf16") {
  if (takes_gpu_path()) SKIP("it is about the CPU's kernels");
  at::manual_seed(0);
  const std::vector<std::int64_t> offsets = {0, 32, 96, 224};
  const ops::HeadCounts heads(4, GENERATE(2, 4));
  const ops::AttentionMask mask =
      GENERATE(ops::AttentionMask{}, ops::AttentionMask{9}, ops::AttentionMask{{}, true});
  const std::int64_t width = GENERATE(5, 32);
  const auto slopes = GENERATE(std::vector<double>{}, ops::alibi_slopes(4));
  const std::vector<RandomKey> keys(offsets.back(), RandomKey(1));
  const ops::Dropout dropout = ops::Dropout::at_site(0.3, keys, 0, c10::kCPU);
  Comparison{Precision::Bf16, {"FusedAttention"}}.check(
      [&](const Tensors& in) {
        return ops::attention(in[0], offsets, heads, dropout, slopes, mask);
      },
      {1.5 * at::randn({offsets.back(), heads.total() * width})});
}

TEST_CASE("the kernels round to bf16 as LibTorch does") {
  at::manual_seed(0);
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  at::Tensor values = at::randn({40, 21}) * 100;
  // Two ties, which go to the even neighbour, and the largest number, which becomes infinite.
  values[0].slice(0, 0, 6) =
      at::tensor({1 + 0x1p-8F, 1 + 0x3p-8F, std::numeric_limits<float>::max(), kInfinity,
                  -kInfinity, std::numeric_limits<float>::quiet_NaN()});
  if (GENERATE(false, true)) values = values.t();
  for_each_instruction_set(
      [&] { CHECK(ops::rounded_to_bf16(values).allclose(values.to(at::kBFloat16), 0, 0, true)); });
}

TEST_CASE("in bf16 on the CPU, LayerNorm feeds a product in bf16 and the stream stays in fp32") {
  at::manual_seed(0);
  const ops::AutocastScope autocast(c10::kCPU, Precision::Bf16);
  const ops::Forked out = ops::forked_layer_norm(at::randn({5, 24}).to(at::kBFloat16),
                                                 at::randn({24}), at::randn({24}), 1e-5);
  CHECK(out.stream.scalar_type() == at::kFloat);
  CHECK(out.for_products.equal(out.stream.to(at::kBFloat16)));
  CHECK(ops::linear(out.for_products, at::randn({8, 24})).scalar_type() == at::kBFloat16);
}

TEST_CASE("add_product equals LibTorch's addmm") {
  at::manual_seed(0);
  const at::ScalarType type = GENERATE(at::kFloat, at::kBFloat16);
  const at::Tensor a = whole_numbers(30, 11, type).t();
  const at::Tensor b = whole_numbers(30, 40, type).slice(1, 3, 20);
  const at::Tensor c = whole_numbers(17, 11, type).t();
  const at::Tensor product = a.to(at::kDouble).mm(b.to(at::kDouble));
  CHECK(ops::add_product({}, a, b).equal(product.to(type)));
  CHECK(ops::add_product(c, a, b, 0.5, -2).equal(((0.5 * c) - (2 * product)).to(type)));
}

}  // namespace tactus::test
