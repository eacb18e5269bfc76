// How often the gradient of a weight is rounded to bf16.
#include "ops/comparison.h"
#include "ops/fetched_linear.h"
#include "ops/lookup.h"
#include "tactus/ops/cross_entropy.h"
#include "tactus/ops/linear.h"

namespace tactus::test {
namespace {

// Each is exact in bf16. Sums of their products are exact in fp32, but not in bf16.
at::Tensor small_integers(std::int64_t rows, std::int64_t columns) {
  return at::randint(-99, 100, {rows, columns}).to(test_device(), at::kFloat);
}

// Of the weight, from a forward pass in bf16.
at::Tensor gradient_through(const at::Tensor& weight, const at::Tensor& grad_out,
                            const std::function<at::Tensor(const at::Tensor&)>& forward) {
  const at::Tensor leaf = weight.clone().requires_grad_();
  const at::Tensor out = [&] {
    const ops::AutocastScope autocast(test_device().type(), Precision::Bf16);
    return forward(leaf);
  }();
  out.backward(grad_out.to(out.dtype()));
  return leaf.grad();
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "a matmul rounds a bf16 weight's gradient once, and no fp32 one's") {
  at::manual_seed(0);
  const at::ScalarType type = GENERATE(at::kBFloat16, at::kFloat);
  const at::Tensor x = small_integers(300, 16);
  const at::Tensor grad_out = small_integers(300, 24);
  const at::Tensor weight = small_integers(24, 16).to(type);
  const at::Tensor exact = grad_out.t().mm(x);
  REQUIRE_FALSE(exact.to(at::kBFloat16).to(at::kFloat).equal(exact));

  const auto stacked = [&](const at::Tensor& own) { return ops::stacked_linear(x, own.split(16)); };
  CHECK(gradient_through(weight, grad_out, stacked).equal(exact.to(type)));
  // As ZeRO's stage 3 has it.
  const bool is_transposed = GENERATE(false, true);
  const auto laid_out = [&](const at::Tensor& each) { return is_transposed ? each.t() : each; };
  const auto fetched = [&](const at::Tensor& own) {
    const auto fetch = [](const at::Tensor& each) { return each.detach().to(at::kBFloat16); };
    return ops::fetched_linear(x, own, {}, is_transposed, fetch);
  };
  CHECK(gradient_through(laid_out(weight).contiguous(), grad_out, fetched)
            .equal(laid_out(exact).to(type)));
}

TEST_CASE_METHOD(OnEachDevice, "a lookup rounds a bf16 table's gradient once, and skips padding") {
  at::manual_seed(0);
  const at::Tensor ids = at::randint(2, 7, {900}, at::kLong).to(test_device());
  // With more digits than bf16 holds.
  const at::Tensor grad_out = (small_integers(900, 8) * 64) + small_integers(900, 8);
  const at::Tensor table = small_integers(9, 8);
  const at::Tensor exact = gradient_through(
      table, grad_out, [&](const at::Tensor& own) { return at::embedding(own, ids, 3); });
  const auto lookup = [&](const at::Tensor& own) { return ops::lookup(own, ids, 3); };
  CHECK(gradient_through(table.to(at::kBFloat16), grad_out, lookup).equal(exact.to(at::kBFloat16)));
  CHECK(lookup(table.to(at::kBFloat16).requires_grad_()).equal(at::embedding(table, ids)));
}

TEST_CASE_METHOD(OnEachDevice, "cross-entropy in tiles rounds a bf16 table's gradient once") {
  at::manual_seed(0);
  constexpr std::int64_t kClasses = 42'000;
  const std::int64_t rows = test_device().is_cpu() ? 400 : 13'000;
  const at::Tensor x = at::randn({rows, 8}, test_device());
  const at::Tensor targets = at::randint(kClasses, {rows}, at::kLong).to(test_device());
  const at::Tensor table = at::randn({kClasses, 8}, test_device()).to(at::kBFloat16);
  const auto gradient_of = [&](const at::Tensor& weight) {
    return gradient_through(
        weight, at::scalar_tensor(0.3, test_device()),
        [&](const at::Tensor& own) { return ops::linear_cross_entropy(x, own, {}, targets).loss; });
  };
  CHECK(gradient_of(table).equal(gradient_of(table.to(at::kFloat)).to(at::kBFloat16)));
}

}  // namespace tactus::test
