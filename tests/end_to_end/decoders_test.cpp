#include <cmath>
#include <csignal>
#include <format>
#include <numbers>

#include "core/printable.h"
#include "support/tables.h"

namespace tactus::test {
namespace {

// A recipe for a very small decoder on corpus.txt, and chats about the same sentences.
struct DecoderProject : Project {
  DecoderProject() {
    write("corpus.txt", small_corpus(300));
    std::string chats;
    for (const std::string& line : detail::split(detail::trim(small_corpus(60, 2)), '\n')) {
      const bool has_cat = line.find("cat") != std::string::npos;
      chats +=
          nlohmann::json{{"prompt", line}, {"completion", has_cat ? "a cat" : "no"}}.dump() + "\n";
    }
    write("chats.jsonl", chats);
    write("chat.jinja",
          "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}{% if "
          "add_generation_prompt %}assistant:{% endif %}");
    write("recipe.toml", R"(run = {dir = "run", device = "cpu"}
model.type = "causal_lm"
tokenizer = {type = "bpe", vocab_size = 400}
data.train = {type = "text", files = ["corpus.txt"], max_length = 48, held_out = 0.2}
train = {max_duration = "12ba", batch_size = 7, eval_interval = "4ba"}
optimizer = {lr = 3e-3, eps = 1e-5}
callbacks = [{type = "checkpoint_saver", interval = "4ba", keep = "all"}]
)");
  }

  static Strings small(const std::string& family) {
    if (family == "gpt2") {
      return {"model.family=gpt2", "model.n_layer=2", "model.n_embd=32", "model.n_head=2",
              "model.n_positions=64"};
    }
    return {"model.family=" + family,      "model.num_hidden_layers=2",   "model.hidden_size=32",
            "model.num_attention_heads=4", "model.num_key_value_heads=2", "model.head_dim=8",
            "model.intermediate_size=48"};
  }

  /// Pretrains a Llama into `base`, and returns what tunes it on the chats.
  static Strings tuning() {
    train(small("llama") + Strings{"run.dir=base"});
    return {"model.from=base", "tokenizer.template=chat.jinja", "data.train.type=chat",
            "data.train.files=chats.jsonl"};
  }

  static std::vector<nlohmann::json> generated(const Strings& arguments) {
    return json_lines_of("generate", arguments);
  }

  static std::string last_weights(const fs::path& run) {
    const fs::path adapter = run / "checkpoints/latest/adapter_model.safetensors";
    return contents_of(fs::exists(adapter) ? adapter
                                           : run / "checkpoints/latest/model.safetensors");
  }
};

}  // namespace

TEST_CASE_METHOD(DecoderProject,
                 "each decoder pretrains, converts, writes, and learns to classify") {
  const std::string family = GENERATE("gpt2", "llama", "qwen2", "qwen3");
  CAPTURE(family);
  CHECK_THAT(train(small(family) + Strings{"train.max_duration=60ba"}).out,
             ContainsSubstring("The model continues held-out text"));
  const std::vector<nlohmann::json> scores = metrics_of("run", "eval");
  CHECK(scores.back()["loss"] < 0.7 * scores.front()["loss"].get<double>());
  CHECK_THAT(scores.back()["perplexity"].get<double>(),
             WithinRel(std::exp(scores.back()["loss"].get<double>()), 1e-5));

  REQUIRE(run_tactus({"convert", "run", "pretrained"}).status == 0);
  CHECK(generated({"pretrained", "the cat", "a"}) == generated({"run", "the cat", "a"}));
  CHECK(predicted({"pretrained", "the cat"})[0]["next"][0]["id"] ==
        generated({"run", "the cat"})[0]["ids"][0]);

  train({"model.type=classifier", "model.from=pretrained", "run.dir=tuned",
         "train.max_duration=100ba", "data.train.type=jsonl", "data.train.files=chats.jsonl",
         "data.train.field=prompt", "data.train.label=completion"});
  CHECK(run_tactus({"convert", "tuned", "exported.gguf"}).status == 2);
  REQUIRE(run_tactus({"convert", "tuned", "exported"}).status == 0);
  CHECK(predicted({"exported", "the cat sleeps"}) == predicted({"tuned", "the cat sleeps"}));
  CHECK(metrics_of("tuned", "eval").back()["accuracy"] > 0.9);
}

TEST_CASE_METHOD(DecoderProject, "bits per byte count the bytes of the predicted tokens") {
  write("eval.txt", "x naïve cat 🦊\n");
  train(small("gpt2") + Strings{"data.eval.files=eval.txt"});
  const std::string tokens = run_tactus({"tokenize", "run", "--json", contents_of("eval.txt")}).out;
  // The end token is predicted in the place of the first, which has one byte.
  const auto count = static_cast<double>(nlohmann::json::parse(tokens)["ids"].size());
  const auto bytes = static_cast<double>(contents_of("eval.txt").size() - 1);
  const nlohmann::json scores = metrics_of("run", "eval").back();
  CHECK_THAT(scores["bits_per_byte"].get<double>(),
             WithinRel(scores["loss"].get<double>() * count / bytes / std::numbers::ln2, 1e-5));
}

TEST_CASE_METHOD(DecoderProject,
                 "a decoder's pretraining and its LoRA resume exactly after a kill") {
  const Strings work =
      GENERATE(false, true)
          ? tuning() + Strings{"algorithms.lora={}"}
          : small("gpt2") + Strings{"model.isolate_documents=true", "optimizer.type=muon"};
  const Strings longer = work + Strings{"train.max_duration=120ba", "train.eval_interval=40ba"};
  train(longer + Strings{"run.dir=whole"});
  Program killed(train_arguments(longer));
  REQUIRE(killed.wait_until([] { return fs::exists("run/checkpoints/latest"); }));
  killed.send(SIGKILL);
  REQUIRE(killed.finish().status == -SIGKILL);
  train(longer);
  CHECK(last_weights("run") == last_weights("whole"));
  CHECK(metrics_of("run") == metrics_of("whole"));
}

TEST_CASE_METHOD(DecoderProject,
                 "1, 2 and 3 processes agree on a decoder's pretraining and its LoRA") {
  const Strings work =
      GENERATE(false, true)
          ? tuning() + Strings{"algorithms.lora={}"}
          : small("gpt2") + Strings{"optimizer.type=muon", "optimizer.ns_precision=fp32"};
  train(work);
  train_on(2, work + Strings{"run.dir=two"});
  check_same_metrics("two", "run");
  train_on(3, work + Strings{"run.dir=three", "distributed.zero_stage=2"});
  check_same_metrics("three", "run");
}

TEST_CASE_METHOD(DecoderProject, "a model that was tuned on chats answers them, and stops") {
  train(tuning() + Strings{"train.max_duration=200ba"});
  const std::vector<nlohmann::json> answers =
      generated({"run", "--chat", "--input", "chats.jsonl", "--batch-size", "7"});
  const Strings chats = detail::split(detail::trim(contents_of("chats.jsonl")), '\n');
  REQUIRE(answers.size() == chats.size());
  std::size_t right = 0;
  for (std::size_t i = 0; i < chats.size(); ++i) {
    CHECK(answers[i]["line"] == i + 1);
    CHECK(answers[i]["ending"] == "stop_token");
    right +=
        answers[i]["text"] == " " + nlohmann::json::parse(chats[i])["completion"].get<std::string>()
            ? 1
            : 0;
  }
  CHECK(right >= 54);
  CHECK_THAT(run_tactus({"generate", "base", "--chat", "hello"}).err,
             ContainsSubstring("no chat template"));
}

TEST_CASE_METHOD(DecoderProject, "the generate callback logs samples, and changes nothing") {
  train(small("gpt2") + Strings{"run.dir=plain"});
  const Outcome outcome =
      train(small("gpt2") +
            Strings{R"(callbacks.generate={prompts=["the", "a"], interval="4ba", temperature=1})"});
  CHECK_THAT(outcome.err, ContainsSubstring("At batch 8: the▶"));
  CHECK(last_weights("run") == last_weights("plain"));
}

TEST_CASE_METHOD(DecoderProject, "generate prints each prompt with its text, in order") {
  train(small("llama"));
  const Strings arguments = {"run", "the cat",          "a", "dogs and", "--temperature",
                             "1",   "--max-new-tokens", "30"};
  const std::vector<nlohmann::json> lines = generated(arguments + Strings{"--batch-size", "1"});
  const Outcome streamed = run_tactus(Strings{"generate"} + arguments);
  std::string expected;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    expected += arguments[i + 1] + lines[i]["text"].get<std::string>() + "\n";
  }
  CHECK(streamed.out == detail::printable(expected));
  CHECK_THAT(run_tactus({"generate", "run", "a", "--top-p", "1.5"}).err,
             ContainsSubstring("at most 1"));
}

TEST_CASE_METHOD(DecoderProject, "a family that does not suit the task is refused") {
  CHECK_THAT(run_tactus(train_arguments()).err, ContainsSubstring("causal_lm needs a decoder"));
  CHECK_THAT(run_tactus(train_arguments(small("gpt2") + Strings{"model.type=masked_lm"})).err,
             ContainsSubstring("use \"causal_lm\""));
  CHECK_THAT(run_tactus({"generate", source_folder() / "tests/parity/golden/bert", "w7"}).err,
             ContainsSubstring("writes no text"));
}

TEST_CASE_METHOD(
    DecoderProject,
    "both versions of a decoder's config are read, and what is not supported is named") {
  fs::copy(source_folder() / "tests/parity/golden/llama", "model");
  const nlohmann::json stored = nlohmann::json::parse(contents_of("model/config.json"));
  const auto with = [&](const nlohmann::json& changes) {
    nlohmann::json config = stored;
    config.merge_patch(changes);
    write("model/config.json", config.dump());
    return run_tactus({"predict", "--json", "model", "w7 w8 w9 w10"});
  };
  const std::string expected = with(nlohmann::json::object()).out;
  nlohmann::json scaling = stored["rope_parameters"];
  scaling.erase("rope_theta");
  CHECK(with({{"rope_parameters", nullptr}, {"rope_theta", 50}, {"rope_scaling", scaling}}).out ==
        expected);
  CHECK_THAT(with({{"rope_parameters", nullptr}, {"rope_theta", 50}}).out,
             ContainsSubstring("next") && !ContainsSubstring(expected));
  CHECK_THAT(with({{"rope_scaling", {{"type", "yarn"}}}}).err,
             ContainsSubstring("rope_type is \"yarn\""));
  CHECK_THAT(with({{"hidden_act", "gelu"}}).err, ContainsSubstring("hidden_act is \"gelu\""));
  CHECK_THAT(with({{"model_type", "qwen2"}, {"use_sliding_window", true}}).err,
             ContainsSubstring("use_sliding_window"));
}

TEST_CASE_METHOD(Project, "the bundled GPT recipe trains, and ends by writing") {
  const Outcome outcome = run_tactus(
      {"train", source_folder() / "recipes/gpt/tiny.toml", "--set", "train.max_duration=2ba"});
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK_THAT(outcome.out, ContainsSubstring("▶"));
}

}  // namespace tactus::test
