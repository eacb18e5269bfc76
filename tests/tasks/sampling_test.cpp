#include "tasks/causal_lm/sampling.h"

#include <limits>
#include <numeric>
#include <set>

#include "device/test_device.h"
#include "support/golden.h"
#include "tactus/tasks/causal_lm.h"

namespace tactus::test {
namespace {

// From the same logits each time.
std::vector<TokenId> many_draws(const at::Tensor& logits, const tasks::Sampling& options,
                                std::int64_t draws) {
  std::vector<RandomKey> keys;
  keys.reserve(draws);
  for (std::int64_t draw = 0; draw < draws; ++draw) keys.push_back(RandomKey(1)[draw]);
  return tasks::sample_tokens(logits.repeat({draws, 1}), options, keys);
}

}  // namespace

TEST_CASE_METHOD(
    OnEachDevice,
    "tokens are sampled by their probabilities, after the temperature, top-k, top-p and min-p") {
  const DeterministicScope exact(true);
  const at::Tensor logits = at::tensor({0.1F, 0.4F, 0.2F, 0.3F}).log().to(test_device());
  const auto check_shares = [&](const tasks::Sampling& options, const std::vector<double>& odds) {
    constexpr int kDraws = 10'000;
    std::vector<double> counts(odds.size());
    for (const TokenId id : many_draws(logits, options, kDraws)) ++counts.at(id);
    const double total = std::accumulate(odds.begin(), odds.end(), 0.0);
    for (std::size_t id = 0; id < odds.size(); ++id) {
      CHECK_THAT(counts[id] / kDraws, WithinAbs(odds[id] / total, odds[id] > 0 ? 0.02 : 0));
    }
  };
  check_shares({.temperature = 0}, {0, 1, 0, 0});
  check_shares({.temperature = 1}, {1, 4, 2, 3});
  check_shares({.temperature = 0.5}, {1, 16, 4, 9});
  check_shares({.temperature = 1, .top_k = 3}, {0, 4, 2, 3});
  check_shares({.temperature = 1, .top_p = 0.75}, {0, 4, 2, 3});
  // Of the three that are left, the first two have 7/9.
  check_shares({.temperature = 1, .top_k = 3, .top_p = 0.75}, {0, 4, 0, 3});
  check_shares({.temperature = 1, .min_p = 0.6}, {0, 4, 0, 3});
  check_shares({.temperature = 0.5, .min_p = 0.6}, {0, 1, 0, 0});
}

TEST_CASE_METHOD(OnEachDevice, "top-k keeps the tokens that tie with its last") {
  const at::Tensor logits = at::tensor({1.0F, 0.0F, 1.0F, 2.0F, 1.0F}).to(test_device());
  const std::vector<TokenId> drawn = many_draws(logits, {.temperature = 1, .top_k = 2}, 200);
  CHECK(std::set(drawn.begin(), drawn.end()) == std::set{0, 2, 3, 4});
}

TEST_CASE_METHOD(OnEachDevice, "the entropy is that of the softmax at the temperature") {
  at::manual_seed(0);
  const at::Tensor logits = 3 * at::randn({3, 1000});
  logits.select(1, 5).fill_(-std::numeric_limits<float>::infinity());
  const at::Tensor expected = at::special_entr((logits.to(at::kDouble) / 0.7).softmax(1)).sum(1);
  std::vector<double> entropies(3);
  tasks::sample_tokens(logits.to(test_device()), {.temperature = 0.7, .top_p = GENERATE(1.0, 0.5)},
                       std::vector(3, RandomKey(1)), entropies);
  CHECK(at::tensor(entropies).allclose(expected, 1e-5, 1e-5));
}

TEST_CASE("logits that differ by rounding give the same samples, among many unlikely words too") {
  at::manual_seed(0);
  const at::Tensor logits = at::randn({30'000});
  logits[0] = 11;
  const at::Tensor rounded = logits.clone();
  rounded[0] += 2e-5;
  CHECK(many_draws(logits, {.temperature = 1}, 200) ==
        many_draws(rounded, {.temperature = 1}, 200));
}

TEST_CASE_METHOD(OnEachDevice, "a row whose largest logit is not finite is an error") {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::vector<RandomKey> keys(2, RandomKey(1));
  for (const tasks::Sampling& options :
       {tasks::Sampling{}, {.temperature = 1}, {.temperature = 1, .top_p = 0.5, .min_p = 0.1}}) {
    for (const float last : {std::numeric_limits<float>::quiet_NaN(), kInfinity, -kInfinity}) {
      const at::Tensor logits = at::tensor({0.0F, 1.0F, -kInfinity, last}).view({2, 2});
      CHECK_THROWS_WITH(tasks::sample_tokens(logits.to(test_device()), options, keys),
                        ContainsSubstring("not finite"));
    }
  }
}

TEST_CASE("a GPU draws the tokens that the host would") {
  at::manual_seed(0);
  const at::Tensor logits = 3 * at::randn({1000});
  logits.slice(0, 0, 1000, 3).fill_(-std::numeric_limits<float>::infinity());
  for (const tasks::Sampling& options : {tasks::Sampling{},
                                         {.temperature = 1.5},
                                         {.temperature = 0.8, .top_p = 0.9},
                                         {.temperature = 1, .top_p = 0},
                                         {.temperature = 2, .top_k = 5000},
                                         {2, 50, 0.95, 0.05}}) {
    const std::vector<TokenId> on_host = many_draws(logits, options, 100);
    const EmulatedGpu gpu;
    CHECK(many_draws(logits, options, 100) == on_host);
  }
}

#if !TACTUS_CUDA
TEST_CASE_METHOD(Workspace, "each step of generation waits once, for the chosen ids alone") {
  const tasks::CausalLMOptions options{.config = golden_config("llama"),
                                       .generation_config = {{"do_sample", GENERATE(false, true)},
                                                             {"top_p", 0.9},
                                                             {"min_p", 0.01},
                                                             {"repetition_penalty", 1.3},
                                                             {"no_repeat_ngram_size", 2},
                                                             {"min_new_tokens", 6},
                                                             {"sequence_bias", {{{12}, 1.5}}},
                                                             {"forced_eos_token_id", 5},
                                                             {"suppress_tokens", {10, 11}}}};
  const std::vector<Prompt> prompts = {{{7, 8}, 0}, {{9, 30, 11}, 1}, {{6}, 2}};
  const auto generated = [&](const TextGenerator::Listener& listener) {
    const auto model = std::make_shared<tasks::CausalLM>(options, golden_tokenizer());
    Trainer trainer({.model = model, .run = {.precision = Precision::Fp32, .deterministic = true}});
    std::vector<std::vector<TokenId>> ids;
    trainer.infer([&](Model& /*model*/) {
      for (const Completion& each : model->generate(prompts, {.max_new_tokens = 6}, listener)) {
        ids.push_back(each.ids);
      }
    });
    return ids;
  };
  const auto on_host = generated(nullptr);

  TestDevice gpu;
  std::vector<GpuTraffic> steps;
  CHECK(generated([&](const auto& /*so_far*/) { steps.push_back(gpu.take_traffic()); }) == on_host);
  REQUIRE(steps.size() == 6);
  // The first includes the loading of the model.
  for (const GpuTraffic& step : std::span(steps).subspan(1)) {
    CHECK(step.waits == 1);
    CHECK(step.downloaded_bytes == prompts.size() * sizeof(TokenId));
  }
}
#endif

}  // namespace tactus::test
