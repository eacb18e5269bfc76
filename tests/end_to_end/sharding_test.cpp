#include "core/json.h"
#include "support/layouts.h"
#include "support/tables.h"

namespace tactus::test {
namespace {

int format_of(const fs::path& checkpoint) {
  return detail::read_json_object(checkpoint / "manifest.json")["format"];
}

Outcome checked(const Strings& assignments, const std::string& program = "many_runs") {
  Strings arguments = train_arguments(assignments);
  arguments.at(0) = "check";
  return Program(arguments, program).finish();
}

}  // namespace

TEST_CASE_METHOD(Project, "a sharded checkpoint has even parts, and every command opens it") {
  const Strings settings = sharded_family("llama") + Strings{"algorithms.ema={}"};
  train(settings + Strings{"run.dir=alone"});
  const Outcome outcome = train_on(4, settings + JobLayout{4, 3, 2}.settings());
  CHECK_THAT(outcome.out, ContainsSubstring("The model continues held-out text"));
  const fs::path latest = "run/checkpoints/latest";
  CHECK(format_of(latest) == 2);
  CHECK_FALSE(fs::exists(latest / "model.safetensors"));
  CHECK_THAT(
      static_cast<double>(fs::file_size(latest / "shards-00003.safetensors")),
      WithinRel(static_cast<double>(fs::file_size(latest / "shards-00000.safetensors")), 0.15));
  CHECK(names_in("run/checkpoints") == Strings{"checkpoint-10", "checkpoint-20", "latest"});

  REQUIRE(run_tactus({"convert", "run", "folder"}).status == 0);
  const auto loss_of = [](const std::string& model) -> double {
    return json_lines_of("eval", {model, "--input", "held-out.txt"}).at(0)["loss"];
  };
  CHECK(loss_of("folder") == loss_of("run"));
  CHECK_THAT(loss_of("folder"), WithinRel(loss_of("alone"), 1e-4));
  CHECK(json_lines_of("generate", {"run", "the", "--max-new-tokens=3"}).size() == 1);

  // Exactly, with the averages and the weights being trained.
  train_on(4, settings + JobLayout{4, 3, 2}.settings() +
                  Strings{"run.dir=again", "run.resume=run/checkpoints/checkpoint-10"});
  for (const std::string file : {"shards-00000.safetensors", "shards-00003.safetensors"}) {
    CHECK((contents_of("again/checkpoints/latest/" + file) == contents_of(latest / file)));
  }

  fs::remove(latest / "shards-00002.safetensors");
  CHECK_THAT(train(settings).err,
             ContainsSubstring("shards-00002.safetensors: the file is missing") &&
                 ContainsSubstring("at batch 10"));
}

TEST_CASE_METHOD(Project, "stages 1 and 2 share evenly, and their checkpoints keep a whole model") {
  // Nearly all of this model is its word embeddings.
  const Strings settings = {"model.vocab_size=5000", "train.max_duration=1ba",
                            "callbacks.memory_monitor={}"};
  ManyRuns runs;
  for (const int stage : {0, 1, 2, 3}) runs.add({4, stage}, std::to_string(stage), settings);
  runs.train();
  const auto share = [](const std::string& stage, const char* key) {
    return metrics_of(stage).at(0).at(key).get<double>() /
           metrics_of("0").at(0).at(key).get<double>();
  };
  for (const std::string stage : {"1", "2", "3"}) {
    CHECK_THAT(share(stage, "memory/optimizer_bytes"), WithinAbs(0.25, 0.01));
    CHECK_THAT(share(stage, "memory/weight_bytes"), WithinAbs(stage == "3" ? 0.25 : 1, 0.01));
    CHECK(format_of(stage + "/checkpoints/latest") == 2);
    CHECK(fs::exists(stage + "/checkpoints/latest/model.safetensors") == (stage != "3"));
  }
  CHECK(format_of("0/checkpoints/latest") == 1);
}

TEST_CASE_METHOD(Project, "check says what a layout cannot serve") {
  CHECK(checked({"distributed.zero_stage=3", "distributed.tensor_parallel=2"}).status == 0);
  const Outcome heads = checked({"distributed.tensor_parallel=3"});
  CHECK(heads.status == 2);
  CHECK_THAT(heads.err,
             ContainsSubstring("tensor_parallel: 3 does not divide the 2 attention heads"));
  CHECK_THAT(checked(sharded_family("qwen3") + Strings{"distributed.tensor_parallel=4"}).err,
             ContainsSubstring("4 does not divide the 2 key-value heads"));
  CHECK_THAT(checked({"distributed.zero_stage=3", "optimizer={type='normalized'}"}).err,
             ContainsSubstring("stage 3 needs an optimizer that can update parts"));
  CHECK_THAT(checked({"distributed.zero_stage=3", "algorithms.weight_writer={}"}).err,
             ContainsSubstring("was changed before it had any memory"));
  CHECK_THAT(run_tactus(train_arguments({"distributed.tensor_parallel=2"})).err,
             ContainsSubstring("there is one process; start a multiple of 2"));

  fs::copy(source_folder() / "examples/plain_module/recipe.toml", "recipe.toml",
           fs::copy_options::overwrite_existing);
  CHECK_THAT(checked({"distributed.zero_stage=3"}, "plain_module").err,
             ContainsSubstring("stage 3 needs a model that"));
}

TEST_CASE_METHOD(Project, "check gives a model that is to be sharded no memory") {
  const Outcome outcome = checked({"distributed.zero_stage=3", "model.hidden_size=16384",
                                   "model.intermediate_size=65536", "model.num_hidden_layers=100"});
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, ContainsSubstring("parameters   322,"));
}

TEST_CASE_METHOD(Project,
                 "one process that runs a sharded model alone gets an error, and no hang") {
  const Outcome outcome =
      Program(job_arguments(2, {"distributed.zero_stage=3", "callbacks.lone_predictor={}"}),
              "many_runs")
          .finish();
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, ContainsSubstring("every process must make the same predictions"));
}

// The fixture was written by the first version of the format. Never regenerate it.
TEST_CASE_METHOD(Workspace, "a run of format 2 opens, and continues as it did then") {
  const OnCpuOnly cpu;
  fs::copy(source_folder() / "tests/fixtures/format-2", ".", fs::copy_options::recursive);
  fs::copy("run", "then", fs::copy_options::recursive);
  CHECK(run_tactus({"predict", "run", "the [MASK] purrs"}).status == 0);
  CHECK_THAT(train({"distributed.tensor_parallel=1"}).err,
             ContainsSubstring("Resuming from run/checkpoints/checkpoint-4"));
  check_same_metrics("run", "then");
}

}  // namespace tactus::test
