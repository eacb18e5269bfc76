#include "nn/reference.h"

#include "distributed/tensor_parallel.h"
#include "tactus/nn/scope.h"

namespace tactus::test {
namespace {

// Whole multiples of a step.
struct Int8Steps : nn::Quantization {
  static constexpr double kStep = 1.0 / 64;

  at::Tensor linear(const at::Tensor& x, const at::Tensor& packed,
                    const at::Tensor& bias) const override {
    return at::linear(x, packed * kStep, bias);
  }
  at::Tensor rows(const at::Tensor& packed, const at::Tensor& ids) const override {
    return at::embedding(packed, ids) * kStep;
  }
};

nn::TensorGroup group_of_one() { return std::make_shared<detail::TensorParallel>(detail::Mesh()); }

// One matrix in each way that it can be held, beside what plain ATen needs to stand for it.
struct HeldWeight {
  static constexpr std::int64_t kIn = 6;
  static constexpr double kScale = 1.5;

  HeldWeight(const std::string& form, bool is_transposed, std::int64_t out = 11)
      : steps(at::randint(-127, 128, {out, kIn})),
        weight(owner, ((is_transposed ? steps.t() : steps) * Int8Steps::kStep).contiguous(),
               is_transposed ? nn::WeightLayout::InByOut : nn::WeightLayout::OutByIn) {
    if (form == "frozen") weight.freeze(nn::Narrowing::Never);
    if (form == "bf16") weight.freeze(nn::Narrowing::IfExact);
    if (form == "quantized") weight.quantize(std::make_shared<Int8Steps>(), steps.to(at::kChar));
    if (form == "gathered") weight.fetch_with(std::identity());
    if (form == "split by outputs") weight.split_outputs(group_of_one(), {out});
    if (form == "split by inputs") weight.split_inputs(group_of_one());
  }

  void adapt() {
    weight.add_adapter(2, kScale);
    parameter_of(owner, "lora_B.weight").detach().normal_();
  }
  at::Tensor base() const {
    const at::Tensor values = parameter_of(owner, "weight");
    if (!values.requires_grad()) return steps * Int8Steps::kStep;
    return weight.layout() == nn::WeightLayout::InByOut ? values.t() : values;
  }
  at::Tensor whole() const {
    if (owner.children().empty()) return base();
    return base() +
           (kScale * parameter_of(owner, "lora_B.weight").mm(parameter_of(owner, "lora_A.weight")));
  }

  at::Tensor steps;
  torch::nn::Module owner;
  nn::Weight weight;
};

}  // namespace

TEST_CASE("a weight multiplies and scores as its matrix does, however it is held and adapted") {
  at::manual_seed(1);
  const std::string form = GENERATE("dense", "frozen", "bf16", "quantized", "gathered",
                                    "split by outputs", "split by inputs");
  const bool is_transposed = GENERATE(false, true);
  const bool is_adapted = GENERATE(false, true);
  CAPTURE(form, is_transposed, is_adapted);
  HeldWeight held(form, is_transposed);
  if (is_adapted) held.adapt();
  const at::Tensor x = random_input(5, HeldWeight::kIn);
  const at::Tensor bias = at::randn({11}).requires_grad_();
  const std::vector<at::Tensor> leaves = parameters_and(held.owner, {x, bias});
  check_same_function(held.weight.logits(x, bias), at::linear(x, held.whole(), bias), leaves);

  const at::Tensor logits = at::linear(x, held.whole(), bias);
  const at::Tensor targets = (logits.argmax(1) + at::tensor({0, 1, 0, 5, 9})) % 11;
  const at::Tensor row_weights = at::rand({5});
  const auto [loss, correct] = held.weight.cross_entropy(x, bias, targets, 0.1, row_weights);
  const at::Tensor rows =
      at::cross_entropy_loss(logits, targets, {}, at::Reduction::None, -100, 0.1);
  check_same_function(loss, (rows * row_weights).sum(), leaves);
  CHECK(correct.equal(logits.argmax(1).eq(targets)));

  const at::Tensor all = (at::linear(x, held.whole()) / 2).log_softmax(1);
  const ops::LogProbs scores = held.weight.log_probs(x, {}, targets, {2, true});
  check_same_function(scores.values, all.gather(1, targets.unsqueeze(1)).squeeze(1),
                      parameters_and(held.owner, {x}));
  check_close(scores.entropy, -(all.exp() * all).sum(1), 1e-5);
  CHECK(scores.is_likeliest.equal(all.argmax(1).eq(targets)));
}

TEST_CASE("a loss of more logits than are kept at once has the same gradients") {
  at::manual_seed(1);
  constexpr std::int64_t kClasses = 1 << 16;
  constexpr std::int64_t kRows = 130;  // a tile has 128
  HeldWeight held("quantized", false, kClasses);
  held.adapt();
  const at::Tensor x = random_input(kRows, HeldWeight::kIn);
  const at::Tensor targets = at::randint(kClasses, {kRows}, at::kLong);
  check_same_function(
      held.weight.cross_entropy(x, {}, targets).loss,
      at::cross_entropy_loss(at::linear(x, held.whole()), targets, {}, at::Reduction::Sum),
      parameters_and(held.owner, {x}));
}

TEST_CASE("a weight's rows are looked up in fp32, and the padding's gets no gradient") {
  at::manual_seed(1);
  const std::string form = GENERATE("dense", "bf16", "quantized", "split by outputs");
  const HeldWeight held(form, GENERATE(false, true));
  CAPTURE(form, held.weight.layout());
  const at::Tensor ids = at::tensor({3, 10, 3, 4}, at::kLong);
  const at::Tensor found = held.weight.lookup(ids, 4);
  CHECK(found.scalar_type() == at::kFloat);
  CHECK(found.equal(held.base().index_select(0, ids)));
  CHECK(held.weight.row(7).equal(held.base()[7]));
  if (found.requires_grad()) {
    check_same_function(found, at::embedding(held.base(), ids, 4), held.owner.parameters());
  }
}

TEST_CASE("weights that are held in different ways multiply side by side") {
  at::manual_seed(1);
  const HeldWeight first(GENERATE("dense", "bf16", "quantized"), false, 3);
  HeldWeight second(GENERATE("dense", "quantized"), true, 7);
  second.adapt();
  const at::Tensor x = random_input(5, HeldWeight::kIn);
  const std::vector<at::Tensor> biases = {at::randn({3}), at::randn({7})};
  const std::array<const nn::Weight*, 2> stack = {&first.weight, &second.weight};
  check_same_function(nn::Weight::multiply(stack, x, biases),
                      at::linear(x, at::cat({first.whole(), second.whole()}), at::cat(biases)),
                      parameters_and(first.owner, parameters_and(second.owner, {x})));
}

TEST_CASE("a frozen weight is held in bf16 when asked, or when that changes nothing") {
  using enum nn::Narrowing;
  const auto [narrowing, value, type] = GENERATE(table<nn::Narrowing, double, at::ScalarType>({
      {IfExact, 0.5, at::kBFloat16},
      {IfExact, 0.1, at::kFloat},
      {Always, 0.1, at::kBFloat16},
      {Never, 0.5, at::kFloat},
  }));
  nn::Embedding table(at::full({3, 2}, value), {});
  table.weight().freeze(narrowing);
  CHECK(table.parameters()[0].scalar_type() == type);
  CHECK_FALSE(table.parameters()[0].requires_grad());
}

TEST_CASE("a quantized weight stays packed, and refuses what needs its values") {
  HeldWeight held("quantized", false);
  held.weight.freeze(nn::Narrowing::Always);
  CHECK(held.owner.parameters()[0].scalar_type() == at::kChar);
  CHECK(input_error_of([&] { held.weight.split_inputs(group_of_one()); }) ==
        "a quantized weight cannot be split by its inputs");
  CHECK(input_error_of([&] { held.weight.fetch_with(std::identity()); }) ==
        "a quantized weight cannot be gathered");
  CHECK_THROWS_WITH(held.weight.quantize(std::make_shared<Int8Steps>(), held.steps.slice(0, 1)),
                    "quantize: expected 11 packed rows, got 10");
}

TEST_CASE("a gathered weight is fetched for each pass, and needs no values between them") {
  at::manual_seed(1);
  HeldWeight held("dense", GENERATE(false, true));
  const at::Tensor matrix = held.base().detach().clone();
  const at::Tensor parameter = held.owner.parameters()[0];
  at::Tensor values = parameter.detach().clone();
  const auto release = [&] { parameter.data().zero_(); };
  held.weight.fetch_with([&](const at::Tensor& /*parameter*/) { return values; });

  release();
  const at::Tensor x = random_input(5, HeldWeight::kIn);
  const at::Tensor product = held.weight.logits(x, {});
  release();
  check_same_function(product, at::linear(x, matrix), {x});
}

TEST_CASE("with its adapters off a model is its base, until the outermost scope ends") {
  at::manual_seed(1);
  torch::nn::Module model;
  const nn::Scope scope(model, {.deviation = 1});
  const auto words = scope.embedding("words", 11, 6);
  const auto linear = scope.linear("deep.inside", 6, 6);
  const at::Tensor ids = at::tensor({2, 5, 7}, at::kLong);
  const auto results = [&] {
    const at::Tensor hidden = linear->forward(words->forward(ids));
    return TensorMap{{"logits", words->weight().logits(hidden, {})},
                     {"loss", words->weight().cross_entropy(hidden, {}, ids).loss}};
  };
  for (nn::Weight* const weight : nn::weights_of(model)) weight->freeze(nn::Narrowing::Never);
  const TensorMap base = results();
  const auto [has_lora, has_rows] = GENERATE(table<bool, bool>({{true, false}, {false, true}}));
  if (has_lora) linear->weight().add_adapter(2, 1);
  if (has_rows) words->weight().train_rows({7, 2});
  parameter_of(model, "deep.inside.bias").set_requires_grad(false);
  randomize(model);
  const TensorMap adapted = results();
  REQUIRE_FALSE(identical(adapted, base));
  {
    const nn::AdaptersOff outer(model);
    std::ignore = nn::AdaptersOff(model);
    CHECK(identical(results(), base));
    CHECK_FALSE(linear->forward(random_input(1, 6)).requires_grad());
  }
  CHECK(identical(results(), adapted));
  CHECK(results().at("loss").requires_grad());
}

}  // namespace tactus::test
