#include "support/program.h"

namespace tactus::test {

TEST_CASE_METHOD(Project,
                 "train fills the run folder and ends with results, masks and the model's place") {
  const Outcome outcome = train({"log.interval=5ba"});
  CHECK_THAT(outcome.out, ContainsSubstring("  loss ") &&
                              ContainsSubstring("word_frequency_loss") &&
                              ContainsSubstring("[MASK]: ") &&
                              ContainsSubstring("The model is in run/checkpoints/checkpoint-12"));
  CHECK_THAT(outcome.err, ContainsSubstring("batch 5  loss") && ContainsSubstring("tok/s") &&
                              ContainsSubstring(" left\n"));
  CHECK(outcome.err.find_first_of("\r\033") == std::string::npos);
  CHECK_THAT(contents_of("run/train.log"),
             ContainsSubstring("Learnt a vocabulary") && ContainsSubstring("batch 10  loss"));
  CHECK(names_in("run") == Strings{"checkpoints", "history.jsonl", "metrics.jsonl", "recipe.toml",
                                   "run.json", "run.lock", "train.log"});
  CHECK(metrics_of("run", "train").size() == 12);
  CHECK(metrics_of("run", "eval").size() == 3);

  SECTION("its resolved recipe repeats the run, whatever the loader's threads") {
    const Outcome again = run_tactus({"train", "run/recipe.toml", "--set", "run.dir=again", "--set",
                                      "train.loader_threads=3", "--set", "log.level=warning"});
    CHECK(again.err.empty());
    CHECK(contents_of("again/checkpoints/latest/model.safetensors") ==
          contents_of("run/checkpoints/latest/model.safetensors"));
  }
  SECTION("eval scores a checkpoint as training did") {
    const auto loss_of = [](const Strings& arguments) {
      return nlohmann::json::parse(run_tactus(arguments).out)["loss"];
    };
    CHECK(loss_of({"eval", "recipe.toml", "--json"}) == metrics_of("run", "eval")[2]["loss"]);
    CHECK(loss_of({"eval", "run", "--json", "--checkpoint", "checkpoint-4"}) ==
          metrics_of("run", "eval")[0]["loss"]);
  }
  SECTION("eval refuses a model that is not the checkpoint's") {
    CHECK_THAT(run_tactus({"eval", "recipe.toml", "--set", "model.num_attention_heads=4"}).err,
               ContainsSubstring("was trained with other values of model.num_attention_heads"));
    CHECK(run_tactus({"eval", "run/checkpoints/checkpoint-8"}).status == 0);
  }
  SECTION("predict needs only the checkpoint") {
    // The recipe names the CPU. A folder alone would take a GPU, whose last digits differ.
    const OnCpuOnly cpu;
    const std::string expected = run_tactus({"predict", "recipe.toml", "[MASK] cat [MASK]",
                                             "a [MASK]", "--json", "--top", "2"})
                                     .out;
    const auto first = nlohmann::json::parse(expected.substr(0, expected.find('\n')));
    CHECK(first["text"] == "[MASK] cat [MASK]");
    CHECK(first["masks"].size() == 2);
    CHECK(first["masks"][1][0]["probability"] > first["masks"][1][1]["probability"]);

    fs::remove("train.txt");
    fs::copy("run/checkpoints/checkpoint-12", "plain");
    for (const char* name : {"manifest.json", "state.json", "state.safetensors", "recipe.toml"}) {
      fs::remove(fs::path("plain") / name);
    }
    write("texts.txt", "[MASK] cat [MASK]\r\n\r\na [MASK]");
    const std::size_t second = expected.find('\n') + 1;
    const std::string with_lines = R"({"line":1,)" + expected.substr(1, second - 1) +
                                   R"({"line":3,)" + expected.substr(second + 1);
    for (const char* model : {"run", "run/checkpoints/latest", "plain"}) {
      CHECK(run_tactus({"predict", model, "--input", "texts.txt", "--json", "--top", "2"}).out ==
            with_lines);
    }
    write("texts.txt", "a [MASK]\n\nno gap");
    CHECK(run_tactus({"predict", "run", "--input", "texts.txt"})
              .err.ends_with("error: texts.txt:3: it has no [MASK] to fill in\n"));
  }
}

TEST_CASE_METHOD(Project, "check prints the plan and writes nothing") {
  const Outcome outcome = run_tactus({"check", "recipe.toml", "--set", "train.max_duration=2ep"});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, ContainsSubstring("steps        10 (2ep") &&
                              ContainsSubstring("evaluations  3 (every 4ba") &&
                              ContainsSubstring("saves        3 (every 4ba") &&
                              ContainsSubstring("parameters"));
  CHECK_FALSE(fs::exists("run"));
}

TEST_CASE_METHOD(Project, "the bundled recipe trains with no other file, and on the user's own") {
  const std::string recipe = source_folder() / "recipes/bert/tiny.toml";
  CHECK_THAT(run_tactus({"train", recipe, "--set", "train.max_duration=2ba"}).out,
             ContainsSubstring("runs/bert-tiny/checkpoints/checkpoint-2"));
  CHECK_THAT(
      run_tactus({"check", recipe, "--set", "data.train.files=*n.txt", "--set", "run.dir=own"}).out,
      ContainsSubstring("1 batch an epoch"));
}

TEST_CASE_METHOD(Project,
                 "doctor shows the kernels' check, and a GPU that is not there is an error") {
  const Outcome doctor = run_tactus({"doctor"});
  CHECK(doctor.status == 0);
  CHECK_THAT(doctor.out, ContainsSubstring("bias + GELU") && ContainsSubstring(" ok") &&
                             !ContainsSubstring("FAILED"));
  if (doctor.out.find("\nGPU") != std::string::npos) return;
  const Outcome refused = run_tactus(train_arguments({"run.device=cuda"}));
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, ContainsSubstring("device: no GPU was found") ||
                              ContainsSubstring("device: this build has no CUDA"));
  CHECK_THAT(train({"run.device=auto"}).err, ContainsSubstring("in fp32 on the CPU"));
}

TEST_CASE_METHOD(Project, "wrong input exits with 2 and one clear line") {
  write("empty.txt", "");
  const auto [arguments, message] = GENERATE(table<Strings, std::string>({
      {{"trian", "recipe.toml"}, "did you mean \"train\"?"},
      {{"train"}, "RECIPE is required"},
      {{"train", "recipe.toml", "--fast"}, "--fast"},
      {{"train", "missing.toml"}, "missing.toml: cannot open: No such file"},
      {{"train", "train.txt"}, "train.txt:1:"},
      {train_arguments({"data.train.files=empty.txt"}), "empty.txt: the corpus is empty"},
      {train_arguments({"run.dir=train.txt/run"}), "cannot create the folder"},
      {{"eval", "recipe.toml"}, "run has no checkpoint"},
      {{"predict", "recipe.toml"}, "nothing to predict"},
      {{"list", "adamww"}, "did you mean \"adamw\"?"},
  }));
  const Outcome outcome = run_tactus(arguments);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message) && !ContainsSubstring("frame #"));
  CHECK_FALSE(fs::exists("run"));
}

TEST_CASE_METHOD(Project, "a run that diverges exits with 1, and train.log says why") {
  const Outcome outcome = run_tactus(train_arguments({"optimizer.lr=1e30"}));
  CHECK(outcome.status == 1);
  CHECK_THAT(contents_of("run/train.log"), ContainsSubstring("bad steps in a row"));
}

TEST_CASE_METHOD(Project,
                 "a run that learns nothing is no success, and likely causes get warnings") {
  write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n");
  const Outcome outcome =
      run_tactus(train_arguments({"tokenizer.vocab=vocab.txt", "scheduler.warmup=100ba",
                                  "data.eval=", "data.train.held_out=0"}));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("unknown to the vocabulary") &&
                              ContainsSubstring("longer than the schedule") &&
                              ContainsSubstring("every step was skipped"));
}

TEST_CASE_METHOD(Workspace, "help, version and list answer") {
  CHECK_THAT(run_tactus({"--help"}).out, ContainsSubstring("predict"));
  CHECK_THAT(run_tactus({"--version"}).out,
             Catch::Matchers::Matches("tactus \\d+\\.\\d+\\.\\d+\n"));
  CHECK_THAT(run_tactus({"list", "callbacks"}).out,
             ContainsSubstring("keep_every") && !ContainsSubstring("hidden_size"));
}

TEST_CASE_METHOD(Project, "a key of too many parts is refused, and dots in text are no parts") {
  std::string key = "a";
  for (int part = 0; part < 20'000; ++part) key += ".a";
  const std::string recipe = contents_of("recipe.toml");
  for (const std::string& line : {key + " = 1", "[" + key + "]", "x = {" + key + " = 1}"}) {
    write("long.toml", "# first\n" + line);
    const Outcome outcome = run_tactus({"check", "long.toml"});
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring("long.toml:2:1: a key may have 16 parts at most"));
  }
  CHECK_THAT(run_tactus({"check", "recipe.toml", "--set", key + "=1"}).err,
             ContainsSubstring("16 parts at most"));
  write("dots.toml", recipe + "name = '" + key.substr(0, 99) + "' # " + key);
  CHECK(run_tactus({"check", "dots.toml"}).status == 0);
}

}  // namespace tactus::test
