#include <csignal>

#include "support/preferences.h"

namespace tactus::test {
namespace {

nlohmann::json printed_by(const Strings& arguments) {
  const Outcome outcome = run_tactus(arguments + Strings{"--json"});
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return nlohmann::json::parse(outcome.out);
}

double margin_by(const Strings& arguments) {
  return printed_by(Strings{"eval"} + arguments)["reward_margin"];
}

double last_margin_of(const fs::path& run) {
  return metrics_of(run, "eval").back()["reward_margin"];
}

std::string refusal_by(const Strings& arguments) {
  const Outcome outcome = run_tactus(arguments);
  CHECK(outcome.status == 2);
  return outcome.err;
}

std::string trained_weights_of(const fs::path& run) {
  const fs::path whole = run / "checkpoints/latest/model.safetensors";
  return contents_of(fs::exists(whole) ? whole : whole.parent_path() / "adapter_model.safetensors");
}

// A reward near 0 has no relative precision.
void check_same_preferences(const fs::path& run, const fs::path& reference) {
  const std::vector<nlohmann::json> actual = metrics_of(run);
  const std::vector<nlohmann::json> expected = metrics_of(reference);
  REQUIRE(actual.size() == expected.size());
  for (std::size_t line = 0; line < expected.size(); ++line) {
    for (const char* const key : {"loss", "chosen_reward", "rejected_reward", "margin"}) {
      CAPTURE(line, key);
      CHECK_THAT(actual[line].value(key, 0.0), WithinAbs(expected[line].value(key, 0.0), 1e-4));
    }
  }
}

}  // namespace

TEST_CASE_METHOD(PreferenceProject,
                 "dpo resumes bit for bit, with the reference that it began with") {
  const auto [settings, source] = GENERATE_REF(table<Strings, std::string>({
      {{"algorithms.ema.half_life=2ba"}, "the model as it is now"},
      {with_lora(), "the base"},
      {from_adapter("trained_adapter"), "the model as it is now"},
  }));
  CAPTURE(settings);
  CHECK_THAT(train(settings).err, ContainsSubstring("The reference is " + source));
  const Outcome resumed =
      train(settings + Strings{"run.dir=resumed", "run.resume=run/checkpoints/checkpoint-3"});
  CHECK_THAT(resumed.err, !ContainsSubstring("The reference"));
  CHECK(trained_weights_of("resumed") == trained_weights_of("run"));
  CHECK(last_margin_of("resumed") == last_margin_of("run"));
  CHECK(std::abs(last_margin_of("run")) > 1e-3);
  CHECK_THAT(margin_by({"run"}), WithinAbs(last_margin_of("run"), 1e-5));
}

TEST_CASE_METHOD(PreferenceProject, "a mirror brings the reference along") {
  train({"run.dir=unbroken"});
  train({"run.remote=mirror", "train.max_duration=3ba"});
  fs::remove_all("run");
  CHECK_THAT(train({"run.remote=mirror"}).err, ContainsSubstring("Resuming"));
  CHECK(trained_weights_of("run") == trained_weights_of("unbroken"));
}

TEST_CASE_METHOD(PreferenceProject,
                 "a run that is ended while its reference scores starts afresh") {
  const int signal = GENERATE(SIGKILL, SIGTERM);
  std::string rows;
  for (int row = 0; row < 3000; ++row) {
    rows += std::format(R"({{"prompt": "{}", "chosen": " yes", "rejected": " no"}})", row) + "\n";
  }
  write("train.jsonl", rows);
  Program program(train_arguments());
  REQUIRE(program.wait_until(
      [] { return contents_of("stderr.txt").find("The reference scores") != std::string::npos; }));
  program.send(signal);
  CHECK(program.finish().status != 1);
  train();
  train({"run.dir=unbroken"});
  CHECK(trained_weights_of("run") == trained_weights_of("unbroken"));
}

TEST_CASE_METHOD(PreferenceProject, "two processes learn from preferences as one does") {
  const auto [task, layout] = GENERATE(table<Strings, Strings>({
      {{}, {}},
      {{"model.sft_weight=0.5"}, {"distributed.zero_stage=3"}},
      {with_lora() + Strings{"train.max_duration=1ep"}, {}},
      {with_lora() + Strings{"train.max_duration=1ep"}, {"distributed.zero_stage=3"}},
      {{"model.type=reward_model", "data.train.max_length=99"}, {"distributed.zero_stage=2"}},
  }));
  CAPTURE(task, layout);
  train(task + Strings{"run.dir=alone"});
  train_on(2, task + layout);
  check_same_preferences("run", "alone");
}

TEST_CASE_METHOD(PreferenceProject, "new pairs get the starting weights' reference, or an error") {
  fs::copy(golden / "standard_implicit.jsonl", "new.jsonl");
  train({"run.dir=knows", "data.eval.files=new.jsonl"});
  const double expected = last_margin_of("knows");
  train({"callbacks.checkpoint_saver.weights_only=true"});
  CHECK_THAT(margin_by({"run", "--input=new.jsonl"}), WithinAbs(expected, 1e-5));
  CHECK_THAT(margin_by({"recipe.toml", "--set=data.eval.files=new.jsonl"}),
             WithinAbs(expected, 1e-5));

  SECTION("the base has changed") {
    fs::copy("run/checkpoints/latest/model.safetensors", "base/model.safetensors",
             fs::copy_options::overwrite_existing);
  }
  SECTION("it is gone") { fs::remove_all("base"); }
  CHECK_THAT(refusal_by({"eval", "run", "--input=new.jsonl"}),
             ContainsSubstring("new.jsonl:") && ContainsSubstring("has not scored this pair"));
  CHECK_THAT(margin_by({"run", "--input=held-out.jsonl"}), WithinAbs(last_margin_of("run"), 1e-5));
}

TEST_CASE_METHOD(PreferenceProject, "a run from another's weights has those as its reference") {
  train({"run.dir=first"});
  const Strings start =
      GENERATE(Strings{"model.from=first"}, Strings{"load.from=first", "load.weights_only=true"});
  train(start);
  CHECK_THAT(metrics_of("run", "train")[0]["chosen_reward"].get<double>(), WithinAbs(0, 1e-5));
}

TEST_CASE_METHOD(PreferenceProject, "what dpo has trained is a causal language model") {
  train(GENERATE(Strings(), with_lora()));
  REQUIRE(run_tactus({"convert", "run", "out"}).status == 0);
  CHECK_THAT(contents_of("out/config.json"), ContainsSubstring("LlamaForCausalLM"));
  CHECK_FALSE(fs::exists("out/reference_log_probs.bin"));
  const Strings prompt = {"--chat", "The sky is", "--max-new-tokens=5"};
  CHECK(printed_by(Strings{"generate", "run"} + prompt)["ids"] ==
        printed_by(Strings{"generate", "out"} + prompt)["ids"]);
  write("text.txt", "The sky is blue.");
  CHECK_THAT(printed_by({"eval", "run", "--input=text.txt"})["perplexity"].get<double>(),
             WithinRel(printed_by({"eval", "out", "--input=text.txt"})["perplexity"], 1e-4));
}

TEST_CASE_METHOD(PreferenceProject, "a reward model scores texts and chats as it was trained to") {
  train({"model.type=reward_model", "data.train.max_length=99"});
  REQUIRE(run_tactus({"convert", "run", "out"}).status == 0);
  const auto config = nlohmann::json::parse(contents_of("out/config.json"));
  CHECK(config["architectures"][0] == "LlamaForSequenceClassification");
  CHECK(config["id2label"].size() == 1);

  const std::string model = GENERATE("run", "out");
  const auto reward = [&](const Strings& input) {
    return printed_by(Strings{"predict", model} + input)["reward"].get<double>();
  };
  const auto margin = [&](const std::string& pair) {
    write("pair.jsonl", pair);
    return printed_by({"eval", model, "--input=pair.jsonl"})["margin"].get<double>();
  };
  CHECK_THAT(margin(R"({"prompt": "Snow is", "chosen": " cold", "rejected": " hot"})"),
             WithinAbs(reward({"Snow is cold"}) - reward({"Snow is hot"}), 1e-4));
  write("cold.jsonl", R"({"prompt": "Snow is", "completion": "cold"})");
  write("hot.jsonl", R"({"messages": [{"role": "user", "content": "Snow is"},)"
                     R"({"role": "assistant", "content": "hot"}]})");
  CHECK_THAT(
      margin(R"({"instruction": "Snow is", "chosen": "cold", "rejected": "hot"})"),
      WithinAbs(reward({"--chat", "--input=cold.jsonl"}) - reward({"--chat", "--input=hot.jsonl"}),
                1e-4));
}

TEST_CASE_METHOD(PreferenceProject, "a reward model that learnt from joined strings joins them") {
  train({"model.type=reward_model", "data.train.files=held-out.jsonl"});
  REQUIRE(run_tactus({"convert", "run", "out"}).status == 0);
  write("parts.jsonl", R"({"prompt": "Snow is", "completion": " cold"})");
  write("text.jsonl", R"({"text": "Snow is cold"})");
  CHECK(printed_by({"predict", "out", "--input=parts.jsonl"})["reward"] ==
        printed_by({"predict", "run", "--input=text.jsonl"})["reward"]);
  CHECK_THAT(refusal_by({"predict", "out", "--input=held-out.jsonl"}),
             ContainsSubstring("it is a preference"));
}

TEST_CASE_METHOD(PreferenceProject,
                 "an adapter that is merged cannot be switched off for new pairs") {
  train(with_lora());
  fs::copy(golden / "tools.jsonl", "new.jsonl");
  CHECK(printed_by({"eval", "run", "--input=new.jsonl", "--max-length=200"})["chosen_reward"] != 0);
  CHECK_THAT(refusal_by({"eval", "recipe.toml", "--set=data.eval.files=new.jsonl",
                         "--set=data.eval.max_length=200"}),
             ContainsSubstring("has not scored this pair"));
}

TEST_CASE_METHOD(PreferenceProject, "`check` shows a pair, and pairs can be held out") {
  const Outcome outcome = run_tactus(
      {"check", "recipe.toml", "--set=data.eval.enabled=false", "--set=data.train.held_out=0.25"});
  INFO(outcome.err);
  CHECK_THAT(outcome.out, ContainsSubstring("chosen") && ContainsSubstring("rejected") &&
                              ContainsSubstring("loss of 0.693"));
  train({"data.eval.enabled=false", "data.train.held_out=0.25"});
  CHECK(metrics_of("run", "eval").back()["count"] == 2);
}

TEST_CASE_METHOD(PreferenceProject, "dpo refuses what would break a pair or do nothing") {
  const auto [setting, message] = GENERATE(table<std::string, std::string>({
      {"algorithms.seq_length_warmup.min_length=8", "cut short"},
      {"algorithms.label_smoothing.smoothing=0.1", "no labels to smooth"},
      {"data.train.too_long=split", "cannot be split"},
  }));
  CHECK_THAT(refusal_by(train_arguments({setting})), ContainsSubstring(message));
}

}  // namespace tactus::test
