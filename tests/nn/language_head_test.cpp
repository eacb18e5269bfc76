#include "nn/reference.h"

#include "tactus/tasks/heads.h"

namespace tactus::test {

TEST_CASE("a language head scores words with the word embeddings, or with a table of its own") {
  at::manual_seed(1);
  const bool is_tied = GENERATE(true, false);
  CAPTURE(is_tied);
  torch::nn::Module model;
  const nn::Scope scope(model);
  const auto words = scope.embedding("words", 11, 6);
  const tasks::LanguageHead head(scope, *words, {.bias = "bias"}, is_tied);
  randomize(model);
  CHECK(model.named_parameters().contains("decoder.weight") != is_tied);
  CHECK(head.products() == (6 * 6) + (6 * 11));

  const at::Tensor ids = at::tensor({2, 5, 7, 7, 0}, at::kLong);
  const auto features = [&] { return head.features(words->forward(ids)); };
  const auto plain_logits = [&] {
    const auto of = [&](const char* name) { return parameter_of(model, name); };
    at::Tensor x = at::embedding(of("words.weight"), ids);
    x = at::gelu(at::linear(x, of("lm_head.dense.weight"), of("lm_head.dense.bias")));
    x = at::layer_norm(x, {6}, of("lm_head.norm.weight"), of("lm_head.norm.bias"));
    return at::linear(x, of(is_tied ? "words.weight" : "decoder.weight"), of("bias"));
  };
  check_same_function(head.logits(features()), plain_logits(), model.parameters());
  check_same_function(
      head.cross_entropy(features(), ids.roll(1), 0.1).loss,
      at::cross_entropy_loss(plain_logits(), ids.roll(1), {}, at::Reduction::Sum, -100, 0.1),
      model.parameters());
}

}  // namespace tactus::test
