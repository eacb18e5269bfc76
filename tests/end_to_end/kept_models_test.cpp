#include "support/tables.h"

namespace tactus::test {
namespace {

// The loss falls, so by this measure an early step is the best.
struct RunWithBest : TableProject {
  RunWithBest() : trained(train(settings + with_best)) {}

  Strings settings = {"data.eval.files=rows.csv", "train.eval_interval=1ba",
                      "train.max_duration=9ba", "optimizer.lr=0.01"};
  Strings with_best = {"callbacks.checkpoint_saver={best_metric='loss', best_mode='max'}"};
  Outcome trained;
  std::string best = "run/checkpoints/" + fs::read_symlink("run/checkpoints/best").string();
};

double held_out_loss_of(const Strings& model) { return json_lines_of("eval", model).at(0)["loss"]; }

}  // namespace

TEST_CASE_METHOD(RunWithBest, "a run stands for its best checkpoint wherever it is a model") {
  REQUIRE(best != "run/checkpoints/checkpoint-9");
  CHECK_THAT(trained.out, ContainsSubstring("The best model is in " + best + " (eval/loss "));
  fs::remove("run/checkpoints/best");
  fs::remove("run/checkpoints/latest");

  const double loss = held_out_loss_of({best});
  CHECK(held_out_loss_of({"run"}) == loss);
  CHECK(held_out_loss_of({"run", "--checkpoint", "latest"}) ==
        metrics_of("run", "eval").back()["loss"]);
  CHECK(predicted({"run", "good"}) == predicted({best, "good"}));
  REQUIRE(run_tactus({"convert", "run", "out"}).status == 0);
  CHECK(contents_of("out/model.safetensors") == contents_of(best + "/model.safetensors"));
  for (const Strings& start : {Strings{"model.from=run"}, {"load.from=run", "load.clock=false"}}) {
    fs::remove_all("next");
    train(settings + start + Strings{"run.dir=next", "optimizer.lr=0", "train.max_duration=1ba"});
    CHECK(held_out_loss_of({"next"}) == loss);
  }
  CHECK_THAT(
      train(settings + Strings{"run.dir=on", "run.resume=run", "train.max_duration=10ba"}).err,
      ContainsSubstring("at batch 9"));
}

TEST_CASE_METHOD(RunWithBest,
                 "a best does not count once the run has gone on without its measure") {
  train(settings + Strings{"train.max_duration=12ba"});
  CHECK(held_out_loss_of({"run"}) == metrics_of("run", "eval").back()["loss"]);
  CHECK(fs::exists(best));
}

TEST_CASE_METHOD(RunWithBest, "no other checkpoint passes for a best one that is damaged") {
  flip_bit(best + "/model.safetensors", 100);
  const Outcome outcome = run_tactus({"predict", "run", "good"});
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("that is the best checkpoint of"));
}

TEST_CASE_METHOD(Project, "naming a saver costs neither the limit nor the way to resume") {
  const auto [saver, checkpoints, resumable] = GENERATE(table<std::string, Strings, std::string>(
      {{"{type='checkpoint_saver', interval='3ba'}",
        {"checkpoint-12", "checkpoint-9", "latest"},
        "checkpoints"},
       {"{type='checkpoint_saver', interval='4ba', weights_only=true}",
        {"checkpoint-12", "checkpoint-4", "checkpoint-8", "latest"},
        "resume"},
       {"{type='checkpoint_saver', name='light', folder='light', weights_only=true}",
        {"checkpoint-12", "latest"},
        "checkpoints"}}));
  const std::string savers = "callbacks=[" + saver + "]";
  train({savers});
  CHECK(names_in("run/checkpoints") == checkpoints);
  CHECK_THAT(train({savers, "train.max_duration=13ba"}).err,
             ContainsSubstring("Resuming from run/" + resumable + "/checkpoint-12"));
}

TEST_CASE_METHOD(Workspace, "a run that began with the former defaults keeps them") {
  const OnCpuOnly cpu;
  fs::copy(source_folder() / "tests/fixtures/format-1", ".", fs::copy_options::recursive);
  for (const Strings& changes : {Strings{}, {"train.max_duration=16ba"}}) {
    CHECK_THAT(train(changes).err, !ContainsSubstring("keep was") &&
                                       !ContainsSubstring("defaults was") &&
                                       !ContainsSubstring("no_decay was"));
  }
  CHECK(fs::exists("run/checkpoints/checkpoint-4"));
  CHECK_THAT(contents_of("run/recipe.toml"), ContainsSubstring("defaults = 1") &&
                                                 ContainsSubstring("keep = \"all\"") &&
                                                 !ContainsSubstring("<norms>"));
  train({"run.dir=new"});
  CHECK_THAT(contents_of("new/recipe.toml"), ContainsSubstring("defaults = 2") &&
                                                 ContainsSubstring("keep = 2") &&
                                                 ContainsSubstring("<norms>"));
}

TEST_CASE_METHOD(Project, "an adapter outlives the rotation of its base") {
  const Strings base = {"run.dir=base", "callbacks.checkpoint_saver.keep=1"};
  const Strings adapter = {"model.from=base", "algorithms.lora.rank=2"};
  train(base);
  const bool can_be_held = GENERATE(true, false);
  if (!can_be_held) {
    // Permissions do not bind root, so a folder is put in the way.
    write("run/run.json", R"({"id": "ab", "origin": "", "origin_batch": 0})");
    fs::create_directory("base/checkpoints/.checkpoint-12.held-by-ab");
  }
  train(adapter);
  const auto before = predicted({"run", "the [MASK] purrs"});

  train(base + Strings{"train.max_duration=20ba"});
  CHECK(fs::exists("base/checkpoints/checkpoint-12") == can_be_held);
  if (can_be_held) {
    CHECK_THAT(run_tactus({"checkpoint", "list", "base"}).out, ContainsSubstring("base of "));
  }
  CHECK(predicted({"run", "the [MASK] purrs"}) == before);
  CHECK_THAT(train(adapter + Strings{"train.max_duration=13ba"}).err,
             ContainsSubstring("at batch 12"));
}

}  // namespace tactus::test
