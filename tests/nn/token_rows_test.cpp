#include "support/toys.h"
#include "tactus/nn/embedding.h"

namespace tactus::test {

TEST_CASE("rows that train in a frozen embedding act as they would in a whole one") {
  at::manual_seed(1);
  const at::Tensor ids = at::tensor({7, 2}, at::kLong);
  const at::Tensor table = at::randn({11, 6}).to(at::kBFloat16).to(at::kFloat);
  nn::Embedding frozen(table.clone(), {});
  frozen.weight().freeze(GENERATE(nn::Narrowing::Never, nn::Narrowing::IfExact));
  frozen.weight().train_rows({7, 2});
  const at::Tensor rows = frozen.named_parameters()["token_adapter.trainable_tokens_delta"];
  CHECK(rows.equal(table.index_select(0, ids)));
  rows.detach().normal_();
  const nn::Embedding whole(table.index_copy(0, ids, rows.detach()), {});

  const at::Tensor tokens = at::tensor({2, 5, 7, 7, 0}, at::kLong);
  const at::Tensor bias = at::randn({11});
  const auto loss_of = [&](const nn::Embedding& words) {
    const at::Tensor loss =
        words.weight().cross_entropy(words.forward(tokens), bias, tokens.roll(1), 0.1).loss;
    loss.backward();
    return loss.item<double>();
  };
  CHECK_THAT(loss_of(frozen), WithinRel(loss_of(whole), 1e-5));
  CHECK(rows.grad().allclose(whole.parameters()[0].grad().index_select(0, ids), 1e-4, 1e-5));
  const at::Tensor x = at::randn({3, 6});
  CHECK(frozen.weight().logits(x, bias).allclose(whole.weight().logits(x, bias), 1e-4, 1e-5));
}

}  // namespace tactus::test
