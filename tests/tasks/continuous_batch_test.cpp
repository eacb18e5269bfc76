#include "tasks/causal_lm/continuous_batch.h"

#include <numeric>

#include "support/golden.h"
#include "support/written_text.h"
#include "tactus/nn/transformer.h"
#include "tactus/tasks/causal_lm.h"

namespace tactus::test {
namespace {

using TokenIds = std::vector<TokenId>;

TokenIds counted_ids(TokenId first, std::size_t count, const TokenIds& then = {}) {
  TokenIds ids(count);
  std::iota(ids.begin(), ids.end(), first);
  ids.insert(ids.end(), then.begin(), then.end());
  return ids;
}

// Groups that lie apart, prompts that begin alike, one that is the start of another, and others.
std::vector<Prompt> related_prompts() {
  std::vector<Prompt> prompts;
  for (int turn = 0; turn < 3; ++turn) {
    for (const TokenIds& ids : {counted_ids(7, 9, {30, 31}), TokenIds{6}, counted_ids(7, 9, {20}),
                                counted_ids(7, 6), counted_ids(12, 5)}) {
      prompts.push_back({ids, std::ssize(prompts)});
    }
  }
  return prompts;
}

struct GoldenWriter {
  explicit GoldenWriter(const std::string& family = "llama")
      : model(std::make_shared<tasks::CausalLM>(tasks::CausalLMOptions{golden_config(family)},
                                                golden_tokenizer())),
        trainer({.model = model, .run = test_run()}) {}

  std::vector<Completion> generate(const std::vector<Prompt>& prompts,
                                   const GenerationOptions& options,
                                   const TextGenerator::Listener& listener = nullptr) {
    std::vector<Completion> completions;
    trainer.infer([&](Model&) { completions = model->generate(prompts, options, listener); });
    return completions;
  }

  std::shared_ptr<tasks::CausalLM> model;
  Trainer trainer;
};

// Each token gets the mean of its sequence so far. It cannot forget a token.
class RunningMean : public nn::Mixer {
 public:
  RunningMean(const nn::Scope& scope, bool takes_any_pass)
      : output_(scope.linear("mixed", 8, 8)), takes_any_pass_(takes_any_pass) {}

  at::Tensor attend(const at::Tensor& x, nn::Pass& pass) const override {
    nn::KeyValueCache& cache = *pass.cache();
    auto& state = cache.state_of<Sums>(*this);
    state.is_flexible = takes_any_pass_;
    if (cache.is_first_pass()) state.values = x.new_zeros({cache.sequences(), 8});
    if (takes_any_pass_) {
      state.values =
          at::constant_pad_nd(state.values, {0, 0, 0, cache.sequences() - state.values.size(0)});
    }
    std::vector<at::Tensor> sums = x.split_with_sizes(pass.sequences().lengths());
    for (at::Tensor& sum : sums) sum = sum.cumsum(0);
    const at::Tensor before = state.values.index_select(0, cache.rows());
    state.values.index_add_(0, cache.rows(), x);
    return (before + at::cat(sums)) / (cache.places().unsqueeze(1) + 1);
  }
  const nn::Linear& output() const override { return *output_; }

 private:
  struct Sums : nn::MixerState {
    void keep_only(const at::Tensor& kept) override { values = values.index_select(0, kept); }
    bool takes_any_pass() const override { return is_flexible; }
    at::Tensor values;
    bool is_flexible = false;
  };

  std::shared_ptr<nn::Linear> output_;
  bool takes_any_pass_;
};

enum class FirstMixer : std::uint8_t { Attention, AnyPass, Lockstep };

// A small transformer in a ContinuousBatch, with what its passes have cost.
struct CountedWriter {
  explicit CountedWriter(FirstMixer mixer) {
    at::manual_seed(1);
    const nn::BlockOptions usual{.attention = {.heads = 2, .is_causal = true, .rotary_theta = 100},
                                 .mlp = {.inner_width = 5},
                                 .is_pre_norm = true};
    if (mixer != FirstMixer::Attention) {
      const nn::Scope own = scope / "own";
      transformer.assemble_block(
          own, {.mixer = std::make_unique<RunningMean>(own, mixer == FirstMixer::AnyPass),
                .feed_forward = std::make_unique<nn::Mlp>(own, 8, usual.mlp)});
    }
    transformer.add_block(scope / "usual", usual);
    for (const at::Tensor& parameter : model.parameters()) parameter.detach().normal_(0, 0.5);
  }

  std::vector<Completion> generate(const std::vector<Prompt>& prompts, std::int64_t places) {
    const at::NoGradGuard no_gradients;
    tasks::PrefixCache cache([this](const Batch& batch, nn::KeyValueCache& own) {
      at::Tensor hidden = transformer.extend(batch, own);
      tokens += batch.tokens();
      slots = own.slot_count();
      return hidden;
    });
    const auto logits = [this](const at::Tensor& hidden) { return hidden.tanh().mm(head); };
    tasks::ContinuousBatch batch(
        {logits, tokenizer.get(), 1000}, cache, prompts,
        {.sampling = {.temperature = 1}, .max_new_tokens = 12, .stop_tokens = {5, 6, 7, 8, 9}},
        {.batch_size = places});
    while (!batch.is_done()) batch.step();
    return batch.completions();
  }

  std::shared_ptr<Tokenizer> tokenizer = golden_tokenizer();
  torch::nn::Module model;
  nn::Scope scope{model};
  nn::Transformer transformer{scope, {.size = 40}, 8, {.norm_path = ""}};
  at::Tensor head = at::arange(8 * 40, at::kFloat).square().sin().view({8, 40});
  std::int64_t tokens = 0, slots = 0;
};

}  // namespace

TEST_CASE_METHOD(OnEachDevice,
                 "a prompt gets the text that it gets alone, in a batch of any size") {
  GoldenWriter writer(GENERATE("gpt2", "qwen3"));
  const std::vector<Prompt> prompts = related_prompts();
  GenerationOptions options{.max_new_tokens = 12, .temperature = 2, .with_entropy = true};
  std::vector<Completion> alone;
  alone.reserve(prompts.size());
  for (const Prompt& prompt : prompts) alone.push_back(writer.generate({prompt}, options)[0]);
  for (const std::int64_t places : {1, 4, 32}) {
    options.batch_size = places;
    const std::vector<Completion> together = writer.generate(prompts, options);
    for (const Prompt& prompt : prompts) {
      CAPTURE(places, prompt.number);
      CHECK(together[prompt.number].ids == alone[prompt.number].ids);
      CHECK_THAT(together[prompt.number].entropy, WithinRel(alone[prompt.number].entropy, 1e-5));
    }
    CHECK(together[0].cached_tokens == 0);
    CHECK(together[5].cached_tokens == 11);
    if (places == 32) CHECK(together[2].cached_tokens == 9);
  }
}

TEST_CASE_METHOD(Workspace, "a finished text's place is taken in the next step") {
  GoldenWriter writer("gpt2");
  // The context of 128 tokens ends these texts after 2, 9, 3, 2, 5 and 4.
  std::vector<Prompt> prompts;
  for (const int length : {127, 120, 126, 127, 124, 125}) {
    prompts.push_back({TokenIds(length, 9 + static_cast<TokenId>(prompts.size()))});
  }
  std::vector<std::size_t> written;
  writer.generate(prompts, {.batch_size = 2}, [&](std::span<const Completion> completions) {
    std::size_t& tokens = written.emplace_back(0);
    for (const Completion& each : completions) tokens += each.ids.size();
  });
  CHECK(written == std::vector<std::size_t>{2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 25});
}

TEST_CASE_METHOD(Workspace, "a group computes and stores its prompt once, and frees what ends") {
  std::vector<Prompt> prompts;
  prompts.reserve(24);
  for (int i = 0; i < 24; ++i) prompts.push_back({counted_ids(10 + (i / 8), 25), i});
  CountedWriter writer(FirstMixer::Attention);
  std::int64_t fed_back = 0;
  for (const Completion& each : writer.generate(prompts, 4)) fed_back += std::ssize(each.ids) - 1;
  CHECK(writer.tokens == (3 * 25) + fed_back);
  // Two prompts at most, and four texts.
  CHECK(writer.slots <= (2 * 25) + (4 * 11));
  CHECK(writer.slots < writer.tokens);
}

TEST_CASE_METHOD(Workspace, "a mixer of one's own writes in a batch what it writes alone") {
  CountedWriter writer(GENERATE(FirstMixer::AnyPass, FirstMixer::Lockstep));
  const std::vector<Prompt> prompts = related_prompts();
  const std::vector<Completion> together = writer.generate(prompts, GENERATE(4, 32));
  std::set<std::size_t> lengths;
  for (const Prompt& prompt : prompts) {
    CHECK(together[prompt.number].ids == writer.generate({prompt}, 1)[0].ids);
    lengths.insert(together[prompt.number].ids.size());
  }
  CHECK(lengths.size() > 2);
}

TEST_CASE_METHOD(OnEachDevice, "a session keeps its cache, also when its listener has thrown") {
  GoldenWriter writer;
  const GenerationOptions options{.max_new_tokens = 8};
  const TextGenerator::Session session = writer.model->start_session();
  const auto continued = [&](const TokenIds& ids, std::int64_t cached) {
    Completion completion;
    writer.trainer.infer(
        [&](Model&) { completion = session(std::vector{Prompt{ids}}, options, nullptr)[0]; });
    CHECK(completion.ids == writer.generate({{ids}}, options)[0].ids);
    CHECK(completion.cached_tokens == cached);
    return completion.ids;
  };
  const TokenIds answer = continued(counted_ids(7, 10), 0);
  TokenIds longer = counted_ids(7, 10, answer);
  longer.insert(longer.end(), {20, 21, 22});
  // The answer's last token has not been through the model.
  continued(longer, 10 + std::ssize(answer) - 1);
  continued(counted_ids(7, 6, {30, 31}), 6);
  writer.trainer.infer([&](Model&) {
    CHECK_THROWS_WITH(session(std::vector{Prompt{counted_ids(15, 10)}}, options,
                              [](const auto&) { throw Error("enough"); }),
                      "enough");
  });
  continued(counted_ids(15, 10), 9);
}

TEST_CASE_METHOD(Workspace, "a text ends before its first stop string, which is never shown") {
  const JsonTokenizer tokenizer = byte_tokenizer();
  const auto written = [&](const std::string& text, const Strings& stop) {
    const TokenIds ids = tokenizer.encode(text);
    const tasks::Decoding decoding{.max_new_tokens = std::ssize(ids), .cut_strings = stop};
    Completion completion;
    tasks::CompletionWriter writer({tokenizer.encode("END")}, completion, tokenizer, decoding, 99);
    std::string shown;
    for (bool goes_on = true; goes_on; shown = completion.text) {
      goes_on = writer.write(ids.at(completion.ids.size()), 0);
      CHECK(completion.text.starts_with(shown));
    }
    return std::format("{}|{}", completion.text, name_of(completion.ending));
  };
  CHECK(written("a EN END b", {"END"}) == "a EN |stop_string");
  CHECK(written("aaab c", {"c", "aab"}) == "a|stop_string");
  CHECK(written("xabc", {"bc", "abc"}) == "x|stop_string");
  CHECK(written("日本語です", {"本日", "語で"}) == "日本|stop_string");
  CHECK(written("a END", {"END"}) == "a |stop_string");
  CHECK(written("a EN", {"END"}) == "a EN|max_new_tokens");
  CHECK_THAT(input_error_of([] { std::ignore = validated(GenerationOptions{.stop = {""}}); }),
             ContainsSubstring("must not be empty"));
}

}  // namespace tactus::test
