#include "tactus/tasks/causal_lm.h"

#include <numeric>
#include "support/chats.h"
#include "support/golden.h"
#include "tactus/tokenizers/json_tokenizer.h"
#include "tactus/weights/safetensors.h"
#include "tasks/causal_lm/generation_config.h"
#include "tasks/causal_lm/text_stream.h"

namespace tactus::test {
namespace {

using Ids = std::vector<TokenId>;

Ids ids_in(const at::Tensor& tensor) {
  const at::Tensor narrow = tensor.to(at::kInt);
  return {narrow.const_data_ptr<TokenId>(), narrow.const_data_ptr<TokenId>() + narrow.numel()};
}

Batch batch_of_tokens(const std::vector<std::int64_t>& ids, std::vector<std::int64_t> offsets) {
  return {.per_token = {{"input_ids", at::tensor(ids)}}, .offsets = std::move(offsets)};
}

struct GoldenDecoder {
  explicit GoldenDecoder(const tasks::CausalLMOptions& options, Kernels kernels = Kernels::Fused)
      : model(std::make_shared<tasks::CausalLM>(options, golden_tokenizer())),
        trainer({.model = model, .run = test_run(kernels)}) {}

  std::vector<Completion> generate(const std::vector<Prompt>& prompts,
                                   const GenerationOptions& options) {
    std::vector<Completion> completions;
    trainer.infer(
        [&](Model& /*model*/) { completions = model->generate(prompts, options, nullptr); });
    return completions;
  }

  TensorMap scored(Batch batch) const {
    model->prepare(batch);
    TensorMap outputs = model->forward(batch);
    model->loss(batch, outputs);
    return outputs;
  }

  std::shared_ptr<tasks::CausalLM> model;
  Trainer trainer;
};

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "a batch of ragged prompts gets the greedy text of transformers") {
  const std::string family = GENERATE("gpt2", "llama", "qwen2", "qwen3");
  CAPTURE(family);
  const TensorMap golden = read_safetensors(golden_folder(family) / "expected.safetensors");
  std::vector<Prompt> prompts;
  for (const auto& [number, ids] : under(golden, "prompt/")) prompts.push_back({ids_in(ids)});

  GoldenDecoder decoder({golden_config(family)}, GENERATE(Kernels::Fused, Kernels::Reference));
  const std::vector<Completion> completions = decoder.generate(prompts, {.max_new_tokens = 90});
  REQUIRE(completions.size() == 3);
  for (std::size_t i = 0; i < completions.size(); ++i) {
    CHECK(completions[i].ids == ids_in(golden.at(std::format("greedy/{}", i))));
  }
}

TEST_CASE_METHOD(Workspace, "the cache gives what a whole pass gives, also with ALiBi") {
  GoldenDecoder decoder({golden_config("gpt2")});
  decoder.model->use_alibi();
  const std::vector<Prompt> prompts = {{{7}}, {{9, 30, 11, 8}}};
  const std::vector<Completion> completions = decoder.generate(prompts, {.max_new_tokens = 20});
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    std::vector<std::int64_t> ids(prompts[i].ids.begin(), prompts[i].ids.end());
    ids.insert(ids.end(), completions[i].ids.begin(), completions[i].ids.end());
    const at::Tensor correct =
        decoder.scored(batch_of_tokens(ids, {0, std::ssize(ids)}))["correct"];
    CHECK(correct.slice(0, std::ssize(prompts[i].ids) - 1).all().item<bool>());
  }
}

TEST_CASE_METHOD(Workspace,
                 "sampled text depends on the seed and the prompt's number, not on the batch") {
  GoldenDecoder decoder({golden_config("llama")});
  const GenerationOptions options{.max_new_tokens = 60, .temperature = 2};
  const std::vector<Prompt> prompts = {{{7, 8}, 0}, {{7, 8}, 1}, {{9, 30, 11}, 2}, {{6}, 3}};
  const std::vector<Completion> together = decoder.generate(prompts, options);
  std::set<std::size_t> lengths;
  for (const Prompt& prompt : prompts) {
    CHECK(decoder.generate({prompt}, options)[0].ids == together[prompt.number].ids);
    lengths.insert(together[prompt.number].ids.size());
  }
  // Some left the batch while others went on.
  CHECK(lengths.size() > 1);
  CHECK(together[0].ids != together[1].ids);
  CHECK(
      decoder.generate({prompts[0]}, {.max_new_tokens = 60, .temperature = 2, .seed = 1})[0].ids !=
      together[0].ids);
}

TEST_CASE_METHOD(Workspace, "generation ends at a stop token, or when the context is full") {
  GoldenDecoder plain({golden_config("gpt2")});
  const Completion full = plain.generate({{Ids(126, 9)}}, {})[0];
  CHECK(full.ending == Completion::Ending::FullContext);
  REQUIRE(full.ids.size() == 3);
  CHECK_THROWS_WITH(plain.generate({{Ids(129, 9)}}, {}), ContainsSubstring("takes at most 128"));

  GoldenDecoder stopping(
      {.config = golden_config("gpt2"), .generation_config = {{"eos_token_id", {1, full.ids[0]}}}});
  const Completion stopped = stopping.generate({{Ids(126, 9)}}, {})[0];
  CHECK(stopped.ending == Completion::Ending::StopToken);
  CHECK(stopped.ids == Ids{full.ids[0]});
  CHECK(stopped.text.empty());
}

TEST_CASE_METHOD(OnEachDevice,
                 "each setting of generation_config.json gives the text of transformers") {
  const auto golden = nlohmann::json::parse(contents_of(golden_folder("generation.json")));
  for (const nlohmann::json& each : golden) {
    CAPTURE(each["settings"]);
    GoldenDecoder decoder(
        {.config = golden_config("llama"), .generation_config = each["settings"]});
    CHECK(decoder.generate({{each["prompt"].get<Ids>()}}, {})[0].ids == each["ids"].get<Ids>());
  }
}

TEST_CASE_METHOD(Workspace, "a stop string ends a text, and stays in it") {
  const std::vector<Prompt> prompts = {{{9, 30, 11}}};
  const Ids plain = GoldenDecoder({golden_config("llama")}).generate(prompts, {})[0].ids;
  const std::string stop = golden_tokenizer()->decode(std::span(plain).first(2));
  const Completion stopped = GoldenDecoder({.config = golden_config("llama"),
                                            .generation_config = {{"stop_strings", stop}}})
                                 .generate(prompts, {})[0];
  CHECK(stopped.ending == Completion::Ending::StopString);
  CHECK(stopped.text == " " + stop);
}

TEST_CASE_METHOD(Workspace, "a marker that closes a turn and is no token is cut from the text") {
  const JsonTokenizer tokenizer =
      with_turns(byte_tokenizer(),
                 "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|done|>{% endfor %}"
                 "{% if add_generation_prompt %}<|assistant|>{% endif %}");
  const tasks::GenerationConfig config(nlohmann::json::object(), tokenizer);
  CHECK(config.decoding({.stop = {"Q:"}}).cut_strings == Strings{"Q:", "<|done|>"});
}

TEST_CASE("an option that is set wins over generation_config.json") {
  using nlohmann::json;
  const auto decoding = [](const json& settings, const GenerationOptions& options) {
    return tasks::GenerationConfig(settings, *golden_tokenizer()).decoding(options);
  };
  const json file = {{"do_sample", true},
                     {"temperature", 0.7},
                     {"top_p", 0.8},
                     {"max_length", 30},
                     {"repetition_penalty", 1.1}};
  const tasks::Decoding stated = decoding(file, {});
  CHECK(stated.sampling.temperature == 0.7);
  CHECK(stated.sampling.top_k == 50);
  CHECK(stated.sampling.top_p == 0.8);
  CHECK(stated.most_after(10) == 20);
  CHECK_THAT(input_error_of([&] { stated.most_after(30); }), ContainsSubstring("max_length"));

  const tasks::Decoding given =
      decoding(file, {.max_new_tokens = 99, .top_k = 0, .top_p = 1, .repetition_penalty = 1});
  CHECK(given.sampling.temperature == 0.7);
  CHECK_FALSE(given.sampling.top_k);
  CHECK(given.sampling.top_p == 1);
  CHECK(given.most_after(30) == 99);
  CHECK(given.repetition_penalty == 1);
  CHECK(decoding(file, {.temperature = 0}).sampling.temperature == 0);
  CHECK(decoding(file, {.generation_config = false}).repetition_penalty == 1);
  CHECK(decoding({{"temperature", 0.7}}, {}).sampling.temperature == 0);
  CHECK(decoding(json::object(), {.top_k = 5}).sampling.temperature == 1);

  const json neutral = {{"num_beams", 1}, {"length_penalty", 2}, {"typical_p", 0.5}};
  CHECK_NOTHROW(decoding(neutral, {}));
  CHECK_THAT(input_error_of([&] { decoding(neutral, {.temperature = 1}); }),
             ContainsSubstring("typical_p is 0.5"));
  const json refused = {{"num_beams", 4},
                        {"guidance_scale", 3},
                        {"unheard_of", true},
                        {"repetition_penalty", 0},
                        {"suppress_tokens", "a"}};
  for (const auto& [key, value] : refused.items()) {
    const json settings = {{key, value}};
    CHECK_THAT(input_error_of([&] { decoding(settings, {}); }),
               ContainsSubstring("generation_config.json: " + key));
    CHECK_NOTHROW(decoding(settings, {.generation_config = false}));
  }
}

TEST_CASE("config.json has the settings of a model without a generation_config.json") {
  detail::ModelDescription model;
  model.add("config.json", {"", R"({"eos_token_id": 7, "do_sample": true, "hidden_size": 8})"});
  CHECK(tasks::generation_settings_of(model) ==
        nlohmann::json{{"eos_token_id", 7}, {"do_sample", true}});
  model.add("generation_config.json", {"", R"({"top_k": 3})"});
  CHECK(tasks::generation_settings_of(model) == nlohmann::json{{"eos_token_id", 7}, {"top_k", 3}});
}

TEST_CASE("streamed text never splits a character, and keeps the space before its first word") {
  const char* const file = GENERATE("smollm.json", "llama.json");
  const JsonTokenizer tokenizer = JsonTokenizer::load(golden_folder("pipelines") / file);
  const Ids prompt = tokenizer.encode("the");
  const std::string text = "naïve 🦊🦊 owner, 日本語";
  tasks::TextStream stream(tokenizer, prompt);
  Strings pieces;
  for (const TokenId id : tokenizer.encode_word(text)) pieces.push_back(stream.add(id));
  CHECK(std::ranges::count(pieces, "") >= 6);
  CHECK(std::accumulate(pieces.begin(), pieces.end(), std::string()) == " " + text);
  CHECK(stream.finish().empty());
}

TEST_CASE_METHOD(Workspace, "isolated documents are scored as if each were a sample") {
  const std::string family = GENERATE("gpt2", "qwen2");
  const std::vector<std::int64_t> ids = {7, 8, 3, 9, 10, 11, 3, 12, 13, 14, 3};
  const at::Tensor alone = GoldenDecoder({golden_config(family)})
                               .scored(batch_of_tokens(ids, {0, 3, 7, 9, 11}))["features"];
  const auto in_windows = [&](bool isolates) {
    const GoldenDecoder decoder({golden_config(family), isolates});
    // Without the rows of the end tokens, which predict the next document's start.
    return decoder.scored(batch_of_tokens(ids, {0, 9, 11}))["features"].index_select(
        0, at::tensor({0, 1, 3, 4, 5, 7, 8}));
  };
  CHECK(in_windows(true).allclose(alone, 1e-4, 1e-5));
  CHECK_FALSE(in_windows(false).allclose(alone, 1e-2, 1e-2));
}

TEST_CASE_METHOD(OnEachDevice, "a decoder's gradients are the same whatever is recomputed") {
  const std::string family = GENERATE("gpt2", "qwen3");
  const auto gradients_with = [&](nn::Recomputation recomputation) {
    tasks::Config config = golden_config(family);
    config.recomputation = recomputation;
    Trainer trainer({.model = std::make_shared<tasks::CausalLM>(tasks::CausalLMOptions{config},
                                                                golden_tokenizer()),
                     .train_data = std::make_shared<GoldenBatches>(
                         read_safetensors(golden_folder(family) / "expected.safetensors")),
                     .run = test_run(),
                     .train = {.max_duration = "1ba", .batch_size = 4, .shuffle = false}});
    trainer.fit();
    return gradients_of(trainer.state().model().unique_parameters());
  };
  const TensorMap expected = gradients_with({});
  check_all_close(gradients_with({.activation = true}), expected, 1e-5, 1e-7);
  check_all_close(gradients_with({.blocks = true}), expected, 1e-5, 1e-7);
}

}  // namespace tactus::test
