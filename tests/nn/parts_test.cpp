#include "nn/reference.h"

#include "tactus/nn/key_value_cache.h"
#include "tactus/nn/transformer.h"

namespace tactus::test {
namespace {

constexpr std::int64_t kPartWidth = 8;

// Each token gets the sum of its sequence so far, so that is all that it needs to remember.
class RunningSum : public nn::Mixer {
 public:
  explicit RunningSum(const nn::Scope& scope, double dropout = 0)
      : output_(scope.linear("mixed", kPartWidth, kPartWidth)), dropout_(dropout) {}

  at::Tensor attend(const at::Tensor& x, nn::Pass& pass) const override {
    // Twice, where an Attention draws once.
    const at::Tensor once = ops::dropout(x, pass.next_dropout(*output_, dropout_));
    const at::Tensor twice = ops::dropout(once, pass.next_dropout(*output_, dropout_));
    std::vector<at::Tensor> sums = twice.split_with_sizes(pass.sequences().lengths());
    for (at::Tensor& sum : sums) sum = sum.cumsum(0);
    nn::KeyValueCache* const cache = pass.cache();
    if (cache == nullptr) return at::cat(sums);

    at::Tensor& totals = cache->state_of<Totals>(*this).values;
    if (cache->is_first_pass()) totals = x.new_zeros({cache->sequences(), kPartWidth});
    const at::Tensor before = totals.index_select(0, cache->rows());
    totals.index_add_(0, cache->rows(), twice);
    return before + at::cat(sums);
  }
  const nn::Linear& output() const override { return *output_; }

 private:
  struct Totals : nn::MixerState {
    void keep_only(const at::Tensor& kept) override { values = values.index_select(0, kept); }
    at::Tensor values;
  };

  std::shared_ptr<nn::Linear> output_;
  double dropout_;
};

class SquaredUnits : public nn::FeedForward {
 public:
  explicit SquaredUnits(const nn::Scope& scope)
      : up_(scope.linear("up", kPartWidth, 5)), down_(scope.linear("down", 5, kPartWidth)) {}

  std::function<at::Tensor()> widen(const at::Tensor& x, nn::Pass& /*pass*/) const override {
    return [units = up_->forward(x)] { return units.square(); };
  }
  const nn::Linear& output() const override { return *down_; }

 private:
  std::shared_ptr<nn::Linear> up_, down_;
};

// Cuts each sample's "pixels" into three patches.
class Patches : public nn::Stem {
 public:
  explicit Patches(const nn::Scope& scope) : embed_(scope.linear("patches", 4, kPartWidth)) {}

  std::vector<std::int64_t> offsets(const Batch& batch) const override {
    std::vector<std::int64_t> starts(batch.samples() + 1);
    for (std::int64_t i = 0; i < std::ssize(starts); ++i) starts[i] = 3 * i;
    return starts;
  }
  at::Tensor forward(const Batch& batch, nn::Pass& /*pass*/) const override {
    return embed_->forward(batch.at("pixels").view({-1, 4}));
  }
  std::int64_t width() const override { return kPartWidth; }

 private:
  std::shared_ptr<nn::Linear> embed_;
};

// Blocks of the test's own parts, and the same in plain ATen. A block's "slots" have an i, an o and
// an s for the norms of each half's input, output and sum.
struct OfParts {
  explicit OfParts(nn::Recomputation recomputation = {}) : scope(model, {}, recomputation) {}

  void add_block(const std::string& slots, double dropout = 0) {
    const nn::Scope own = scope / std::ssize(blocks);
    const auto around = [&](const std::string& half) {
      const auto norm = [&](char slot) {
        return own.norm(slots.find(slot) != std::string::npos ? half + slot : "", kPartWidth);
      };
      return nn::Residual{norm('i'), norm('o'), norm('s'), dropout};
    };
    transformer.assemble_block(own, {std::make_unique<RunningSum>(own, dropout), around("first_"),
                                     std::make_unique<SquaredUnits>(own), around("second_")});
    blocks.push_back(own.name() + ".");
  }

  at::Tensor linear(const std::string& path, const at::Tensor& x) const {
    return at::linear(x, parameter_of(model, path + ".weight"),
                      parameter_of(model, path + ".bias"));
  }
  at::Tensor norm(const std::string& path, const at::Tensor& x) const {
    if (!model.named_parameters().contains(path + ".weight")) return x;
    return at::layer_norm(x, {kPartWidth}, parameter_of(model, path + ".weight"),
                          parameter_of(model, path + ".bias"));
  }
  /// Of one sequence.
  at::Tensor plain(const std::vector<std::int64_t>& ids) const {
    at::Tensor x = at::embedding(parameter_of(model, "word_embeddings.weight"), at::tensor(ids));
    for (const std::string& block : blocks) {
      const at::Tensor mixed = linear(block + "mixed", norm(block + "first_i", x).cumsum(0));
      x = norm(block + "first_s", x + norm(block + "first_o", mixed));
      const at::Tensor units = linear(block + "up", norm(block + "second_i", x)).square();
      x = norm(block + "second_s", x + norm(block + "second_o", linear(block + "down", units)));
    }
    return x;
  }

  torch::nn::Module model;
  nn::Scope scope;
  nn::Transformer transformer{scope, {.size = 11}, kPartWidth, {.norm_path = ""}};
  Strings blocks;
};

}  // namespace

TEST_CASE("a block of one's own parts puts each norm in its slot") {
  at::manual_seed(1);
  const Strings slots =
      GENERATE(Strings{"io", "io"}, Strings{"i", "s", "i"}, Strings{"os", "ios"}, Strings{"", "i"});
  const nn::Recomputation recomputation =
      GENERATE(nn::Recomputation{}, nn::Recomputation{.activation = true},
               nn::Recomputation{.blocks = true});
  CAPTURE(slots, recomputation.activation, recomputation.blocks);
  OfParts built(recomputation);
  for (const std::string& each : slots) built.add_block(each);
  randomize(built.model);

  const Batch batch = batch_of_sequences({{1, 2, 3}, {4, 5}});
  const auto plain = [&] { return at::cat({built.plain({1, 2, 3}), built.plain({4, 5})}); };
  check_same_function(built.transformer.forward(batch, {}, nullptr), plain(),
                      built.model.parameters());
  const at::Tensor wanted = at::tensor({4, 1}, at::kLong);
  check_same_function(built.transformer.forward(batch, wanted, nullptr),
                      plain().index_select(0, wanted), built.model.parameters());
}

TEST_CASE("recomputed blocks draw the same dropout, however often their parts draw") {
  const auto gradients_with = [](nn::Recomputation recomputation, double dropout) {
    at::manual_seed(1);
    OfParts built(recomputation);
    built.add_block("io", dropout);
    built.add_block("io", dropout);
    randomize(built.model);
    built.transformer.forward(batch_of_sequences({{1, 2, 3}, {4, 5}}), {}, nullptr)
        .square()
        .sum()
        .backward();
    TensorMap gradients;
    for (const auto& each : built.model.named_parameters()) gradients[each.key()] = each->grad();
    return gradients;
  };
  const TensorMap kept = gradients_with({}, 0.3);
  CHECK_FALSE(identical(kept, gradients_with({}, 0)));
  check_all_close(gradients_with({.blocks = true}, 0.3), kept, 1e-5);
}

TEST_CASE("a mixer keeps a state of its own kind in the cache, beside attention's") {
  at::manual_seed(1);
  OfParts built;
  built.add_block("io");
  built.transformer.add_block(built.scope / "usual",
                              {.attention = {.heads = 2, .is_causal = true, .rotary_theta = 100},
                               .mlp = {.inner_width = 5},
                               .is_pre_norm = true});
  built.add_block("io");
  randomize(built.model);
  const at::NoGradGuard no_gradients;
  using Sequences = std::vector<std::vector<std::int64_t>>;
  nn::KeyValueCache cache;
  const auto check_next = [&](const Sequences& added, const Sequences& whole) {
    const Batch batch = batch_of_sequences(whole);
    check_close(
        built.transformer.extend(batch_of_sequences(added), cache),
        built.transformer.forward(batch, at::tensor(batch.offsets).slice(0, 1) - 1, nullptr), 1e-5);
  };
  check_next({{1, 2, 3}, {4}, {5, 6}}, {{1, 2, 3}, {4}, {5, 6}});
  check_next({{7}, {8}, {9}}, {{1, 2, 3, 7}, {4, 8}, {5, 6, 9}});
  cache.keep_only({2, 0});
  check_next({{10}, {0}}, {{5, 6, 9, 10}, {1, 2, 3, 7, 0}});
}

TEST_CASE("a stem of one's own gives the usual block sequences that the batch does not have") {
  at::manual_seed(1);
  torch::nn::Module model;
  const nn::Scope scope(model);
  nn::Transformer transformer(std::make_unique<Patches>(scope));
  transformer.add_block(scope / "block", {.attention = {.heads = 2}, .mlp = {.inner_width = 5}});
  randomize(model);
  const Batch batch{.per_sample = {{"pixels", at::randn({2, 12})}}};

  const auto linear = [&](const std::string& path, const at::Tensor& x) {
    return at::linear(x, parameter_of(model, path + ".weight"),
                      parameter_of(model, path + ".bias"));
  };
  const auto norm = [&](const std::string& path, const at::Tensor& x) {
    return at::layer_norm(x, {kPartWidth}, parameter_of(model, path + ".weight"),
                          parameter_of(model, path + ".bias"));
  };
  at::Tensor x = linear("patches", batch.at("pixels").view({2, 3, 4}));
  // Each is [samples, heads, patches, head width].
  const auto qkv = linear("block.attention.qkv", x).view({2, 3, 3, 2, 4}).permute({2, 0, 3, 1, 4});
  const at::Tensor heads = at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]);
  x = norm("block.attention_norm",
           x + linear("block.attention.output", heads.transpose(1, 2).flatten(2)));
  x = norm("block.mlp_norm",
           x + linear("block.mlp.output", at::gelu(linear("block.mlp.input", x))));
  check_same_function(transformer.forward(batch, {}, nullptr), x.flatten(0, 1), model.parameters());

  // For each of 6 tokens: four projections, two products with 3 keys, and the MLP.
  CHECK(transformer.products(batch) == 6 * ((4 * 8 * 8) + (2 * 3 * 8) + (2 * 8 * 5)));
  CHECK(input_error_of([&] { transformer.word_embeddings(); }) ==
        "the model has no word embeddings");
}

TEST_CASE("a model refuses what one of its parts cannot do") {
  OfParts built;
  built.add_block("i");
  nn::Transformer& transformer = built.transformer;
  CHECK_THAT(input_error_of([&] { transformer.check_split(2); }),
             ContainsSubstring("cannot be split"));
  CHECK_THAT(input_error_of([&] { transformer.use_alibi(); }),
             ContainsSubstring("cannot use ALiBi"));
  CHECK_THAT(input_error_of([&] { transformer.add_gates(false); }),
             ContainsSubstring("cannot be gated"));
  CHECK_THROWS_WITH(transformer.assemble_block(built.scope / "empty", {}),
                    "the block empty needs a mixer and a feed-forward");
}

}  // namespace tactus::test
