#include <csignal>
#include <cstring>
#include <numbers>

#include "support/jobs.h"

namespace tactus::test {
namespace {

using nlohmann::json;

constexpr const char* kLatest = "run/checkpoints/latest";

json json_in(const fs::path& file) { return json::parse(contents_of(file)); }

Strings tensors_in(const fs::path& file) {
  const std::string bytes = contents_of(file);
  std::uint64_t size = 0;
  std::memcpy(&size, bytes.data(), sizeof(size));
  json header = json::parse(bytes.substr(sizeof(size), size));
  header.erase("__metadata__");
  Strings names;
  for (const auto& [name, layout] : header.items()) names.push_back(name);
  return names;
}

std::string refusal_of(const Strings& arguments) {
  const Outcome outcome = run_tactus(arguments);
  CHECK(outcome.status == 2);
  return outcome.err;
}

json answer_of(const Strings& arguments) {
  const Outcome outcome = run_tactus(arguments + Strings{"--json"});
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return json::parse(outcome.out);
}

double best_logit_of(const fs::path& model) {
  return answer_of({"predict", model, "a [MASK] c"})["masks"][0][0]["logit"];
}

double loss_of(const Strings& arguments) { return answer_of(Strings{"eval"} + arguments)["loss"]; }

// Puts a model into the hub's cache, as the newest commit of its `main`.
void publish(const fs::path& model, const std::string& name, const std::string& commit) {
  const fs::path root = fs::path(std::getenv("HF_HOME")) / "hub" / ("models--owner--" + name);
  write(root / "refs/main", commit);
  fs::create_directories(root / "snapshots");
  fs::copy(model, root / "snapshots" / commit);
}

void change_weights_of(const fs::path& model) {
  flip_bit(model / "model.safetensors", fs::file_size(model / "model.safetensors") - 4);
}

/// The Project's recipe, adapting the small BERT in the folder `base`.
struct LoraProject : Project {
  LoraProject() {
    fs::copy(golden / "bert", "base");
    fs::remove("base/expected.safetensors");
    std::string text;
    for (int line = 0; line < 38; ++line) {
      for (int word = 0; word < 6 + (line % 7); ++word) {
        text += "w" + std::to_string(5 + ((line + (3 * word)) % 48)) + " ";
      }
      text += "\n";
    }
    write("train.txt", text);
    write("recipe.toml", R"(
run = {dir = "run", device = "cpu"}
model = {from = "./base", hidden_dropout_prob = 0.1}
data.train = {files = "train.txt", layout = "lines", max_length = 16}
data.eval = {files = "train.txt"}
train = {max_duration = "12ba", batch_size = 8, eval_interval = "4ba"}
optimizer.lr = 1e-2
algorithms = [{type = "lora", rank = 2}, {type = "gradient_clipping"}]
callbacks = [{type = "checkpoint_saver", interval = "4ba", keep = "all"}]
)");
  }

  fs::path golden = source_folder() / "tests/parity/golden";
  fs::path latest = kLatest;
};

}  // namespace

TEST_CASE_METHOD(LoraProject, "a LoRA checkpoint holds the adapter, and nothing of the base") {
  train({"algorithms.ema.half_life=3ba", "callbacks.checkpoint_saver.best_metric=loss"});
  CHECK(names_in(latest) == Strings{"adapter_config.json", "adapter_model.safetensors",
                                    "base_checksum.json", "manifest.json", "merged_config.json",
                                    "optimizer.safetensors", "recipe.toml", "state.json",
                                    "state.safetensors", "tokenizer_config.json", "vocab.txt"});
  CHECK(json_in(latest / "manifest.json")["format"] == 3);
  const json config = json_in(latest / "adapter_config.json");
  CHECK(config["base_model_name_or_path"] == fs::canonical("base").string());
  CHECK(config["target_modules"] ==
        json{"intermediate.dense", "key", "output.dense", "query", "value"});
  CHECK(tensors_in(latest / "adapter_model.safetensors").size() == 2 * 6 * 2);
  for (const char* const file : {"optimizer.safetensors", "state.safetensors"}) {
    for (const std::string& name : tensors_in(latest / file)) {
      CHECK_THAT(name, ContainsSubstring(".lora_") || !ContainsSubstring(".weight"));
    }
  }
  CHECK(run_tactus({"checkpoint", "verify", "run"}).status == 0);
  CHECK_THAT(run_tactus({"checkpoint", "list", "run"}).out, ContainsSubstring("adapter"));

  const double loss = metrics_of("run", "eval").back()["loss"];
  CHECK(loss_of({"run"}) == loss);
  REQUIRE(run_tactus({"convert", "run", "merged"}).status == 0);
  CHECK(tensors_in("merged/model.safetensors") == tensors_in("base/model.safetensors"));
  CHECK_THAT(best_logit_of("merged"), WithinAbs(best_logit_of("run"), 1e-4));
  CHECK_THAT(best_logit_of("base"), !WithinAbs(best_logit_of("run"), 1e-3));
  CHECK_THAT(loss_of({"recipe.toml", "--set=algorithms.lora.enabled=false"}),
             WithinRel(loss, 1e-5));
}

TEST_CASE_METHOD(LoraProject, "a LoRA run that is killed ends as an unbroken one") {
  const Strings settings = {"train.max_duration=200ba", "algorithms.swa.start=2ba",
                            "algorithms.lora.frozen_weights=bf16", "model.recompute_layers=true"};
  train(settings + Strings{"run.dir=whole"});
  Program killed(train_arguments(settings));
  REQUIRE(killed.wait_until([] { return fs::exists(kLatest); }));
  killed.send(SIGKILL);
  REQUIRE(killed.finish().status == -SIGKILL);
  CHECK_THAT(train(settings).err, ContainsSubstring("Resuming"));
  for (const char* const file : {"adapter_model.safetensors", "optimizer.safetensors"}) {
    CHECK(contents_of(latest / file) == contents_of(fs::path("whole/checkpoints/latest") / file));
  }
  CHECK(metrics_of("run") == metrics_of("whole"));
}

TEST_CASE_METHOD(LoraProject, "LoRA trains alike on any number of processes") {
  train({"run.dir=alone"});
  for (const auto& [processes, stage] : {std::pair(2, 0), {3, 1}, {2, 2}, {3, 2}}) {
    CAPTURE(processes, stage);
    fs::remove_all("run");
    const Strings sharing = {"distributed.zero_stage=" + std::to_string(stage)};
    // It goes on from what one process saved.
    train_on(processes, sharing + Strings{"run.resume=alone/checkpoints/checkpoint-4"});
    CHECK_THAT(best_logit_of("run"), WithinAbs(best_logit_of("alone"), 1e-3));
    CHECK(tensors_in(latest / "optimizer.safetensors") ==
          tensors_in("alone/checkpoints/latest/optimizer.safetensors"));
  }
  train_on(3, {"run.dir=afresh", "distributed.zero_stage=2"});
  check_same_metrics("afresh", "alone");
}

TEST_CASE_METHOD(LoraProject, "an adapter takes its own base, wherever that is, and no other") {
  train();
  const double logit = best_logit_of("run");
  const std::vector<Strings> uses = {train_arguments({"train.max_duration=13ba"}),
                                     {"eval", "run"},
                                     {"predict", "run", "a [MASK] c"},
                                     {"convert", "run", "merged"}};
  fs::rename("base", "moved");
  for (const Strings& use : uses) CHECK_THAT(refusal_of(use), ContainsSubstring("needs its base"));
  fs::copy("moved", "base");
  change_weights_of("base");
  for (const Strings& use : uses) CHECK_THAT(refusal_of(use), ContainsSubstring("another base"));

  CHECK(answer_of({"predict", "recipe.toml", "--set=model.from=moved",
                   "a [MASK] c"})["masks"][0][0]["logit"] == logit);
  CHECK_THAT(train({"model.from=moved", "train.max_duration=13ba"}).err,
             ContainsSubstring("Resuming"));
}

TEST_CASE_METHOD(LoraProject, "an adapter keeps the commit of its base when the hub moves on") {
  const std::string commit(40, 'a');
  publish("base", "base", commit);
  train({"model.from=owner/base"});
  const double logit = best_logit_of("run");
  change_weights_of("base");
  publish("base", "base", std::string(40, 'b'));

  CHECK(best_logit_of("run") == logit);
  publish(fs::canonical(latest), "adapter", commit);
  CHECK_THAT(best_logit_of("owner/adapter"), WithinAbs(logit, 1e-4));
  train({"model.from=owner/base", "train.max_duration=13ba"});
  const json config = json_in(latest / "adapter_config.json");
  CHECK(config["base_model_name_or_path"] == "owner/base");
  CHECK(config["revision"] == commit);
}

TEST_CASE_METHOD(LoraProject, "a new head is trained and saved with the adapter") {
  const auto [family, whole] =
      GENERATE(std::pair<std::string, Strings>{"bert", {"bert.pooler.dense", "classifier"}},
               std::pair<std::string, Strings>{"distilbert", {"classifier", "pre_classifier"}},
               std::pair<std::string, Strings>{"modernbert", {"classifier"}});
  write("rows.csv", "text,label\nw5 w6,yes\nw7,no\nw8 w9,maybe\nw5,yes\nw7 w7,no\nw9,maybe\n");
  train({"model={type='classifier', from='" + (golden / family).string() + "'}",
         "data.eval=", "data.train={type='table', files='rows.csv', max_length=16}"});
  const json config = json_in(latest / "adapter_config.json");
  CHECK(config["task_type"] == "SEQ_CLS");
  CHECK(config["modules_to_save"] == whole);

  REQUIRE(run_tactus({"convert", "run", "merged"}).status == 0);
  const auto chance_in = [](const char* model) -> double {
    return answer_of({"predict", model, "w5 w6"})["probabilities"]["yes"];
  };
  CHECK_THAT(chance_in("merged"), WithinAbs(chance_in("run"), 1e-5));
}

TEST_CASE_METHOD(LoraProject, "an adapter can be loaded, rolled back to and saved alone") {
  train({"run.dir=first", "callbacks.checkpoint_saver.weights_only=true"});
  const double logit = best_logit_of("first");
  const Strings still = {"optimizer.lr=0", "train.max_duration=1ba"};
  const Strings load = {"load.from=first", "load.weights_only=true"};
  SECTION("into an adapter of another scale") {
    train(still + load + Strings{"algorithms.lora.alpha=3"});
    CHECK_THAT(best_logit_of("run"), WithinAbs(logit, 1e-4));
  }
  SECTION("into a whole model") {
    const Strings how = GENERATE_COPY(load, Strings{"model.from=first"});
    train(still + how + Strings{"algorithms.lora.enabled=false"});
    CHECK(json_in(latest / "manifest.json")["format"] == 1);
    CHECK_THAT(best_logit_of("run"), WithinAbs(logit, 1e-4));
  }
  SECTION("after a spike") {
    CHECK_THAT(train({"train.max_duration=40ba", "recovery.rollback=true",
                      "recovery.spike_factor=1.05", "recovery.max_rollbacks=100"})
                   .err,
               ContainsSubstring("Back at"));
  }
}

TEST_CASE_METHOD(LoraProject, "what cannot go with LoRA is refused") {
  const std::string adapter = golden / "lora/bert-masked_lm";
  const std::vector<std::pair<Strings, std::string>> cases = {
      {{"model.weights=false"}, "name one with model.from"},
      {{"model.from=" + adapter}, "model.from is an adapter"},
      {{"model.vocab_size=60", "model.strict=false"}, "would stay random"},
      {{"algorithms.lora.targets=uery"}, "bert.encoder.layer.N.attention.self.query"},
      {{"algorithms.alibi={}"}, "conflict"},
      {{"algorithms.gated_linear_units={}"}, "conflict"},
      {{"algorithms.layer_freezing={}"}, "conflict"},
      {{"load.from=base", "load.weights_only=true"}, "it holds a whole model"}};
  for (const auto& [assignments, message] : cases) {
    CHECK_THAT(refusal_of(train_arguments(assignments)), ContainsSubstring(message));
  }
  train();
  CHECK_THAT(refusal_of(train_arguments({"algorithms.lora.enabled=false"})),
             ContainsSubstring("it holds an adapter"));
  CHECK_THAT(refusal_of(train_arguments({"algorithms.lora.alpha=1"})),
             ContainsSubstring("have changed: algorithms.lora.alpha"));
}

TEST_CASE_METHOD(LoraProject, "PEFT's settings are honoured, or refused by name") {
  fs::copy(golden / "lora/bert-masked_lm", "adapter");
  json plain = json_in("adapter/adapter_config.json");
  plain["base_model_name_or_path"] = "base";
  const auto set = [&](const json& changes) {
    json config = plain;
    config.update(changes);
    write("adapter/adapter_config.json", config.dump());
  };
  const json unsupported = {{"peft_type", "IA3"},
                            {"use_dora", true},
                            {"bias", "all"},
                            {"rank_pattern", {{"query", 2}}},
                            {"alpha_pattern", {{"query", 2}}},
                            {"init_lora_weights", "pissa"}};
  for (const auto& [key, value] : unsupported.items()) {
    set({{key, value}});
    CHECK_THAT(refusal_of({"convert", "adapter", "merged"}), ContainsSubstring(key + " is "));
  }
  set({{"r", 4}});
  CHECK_THAT(refusal_of({"convert", "adapter", "merged"}), ContainsSubstring("is not of rank 4"));
  set({{"base_model_name_or_path", golden / "modernbert"}});
  CHECK_THAT(refusal_of({"convert", "adapter", "merged"}), ContainsSubstring("no such weight"));

  set(json::object());
  const double logit = best_logit_of("adapter");
  set({{"use_rslora", true}, {"lora_alpha", 5 / std::numbers::sqrt3}});
  CHECK_THAT(best_logit_of("adapter"), WithinAbs(logit, 1e-4));

  // The same length, so that the header stays valid.
  std::string weights = contents_of("adapter/adapter_model.safetensors");
  const std::string factor = "lora_A.weight";
  write("adapter/adapter_model.safetensors",
        weights.replace(weights.find(factor), factor.size(), "lora_A.others"));
  CHECK_THAT(refusal_of({"convert", "adapter", "merged"}),
             ContainsSubstring("lora_A.others is not supported"));
}

TEST_CASE_METHOD(LoraProject, "a checkpoint of format 3 still resumes") {
  publish("base", "base", std::string(40, 'a'));
  fs::copy(source_folder() / "tests/fixtures/format-3", ".",
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  const std::vector<json> expected = metrics_of("run");
  CHECK_THAT(train().err, ContainsSubstring("Resuming from run/checkpoints/checkpoint-4"));
  const std::vector<json> actual = metrics_of("run");
  REQUIRE(actual.size() == expected.size());
  CHECK_THAT(actual.back()["loss"].get<double>(),
             WithinRel(expected.back()["loss"].get<double>(), 1e-4));
}

}  // namespace tactus::test
