#include "support/jobs.h"

namespace tactus::test {
namespace {

// What train says when it refuses, which must leave the run as it was.
std::string refusal_to_resume(const Strings& assignments) {
  const auto before = tree_of("run");
  const Outcome outcome = run_tactus(train_arguments(assignments));
  CHECK(outcome.status == 2);
  CHECK(tree_of("run") == before);
  return outcome.err;
}

}  // namespace

TEST_CASE_METHOD(Project, "a finished run does not pass for that of another recipe") {
  train();
  for (const std::string key : {"optimizer.lr=0.5", "train.max_duration=8ba", "train.batch_size=4",
                                "algorithms.label_smoothing.smoothing=0.2"}) {
    CAPTURE(key);
    CHECK_THAT(refusal_to_resume({key, "run.allow_changes=true"}),
               ContainsSubstring("has finished, and these have changed since") &&
                   ContainsSubstring(key.substr(0, key.find('='))));
  }
  CHECK_THAT(refusal_to_resume({"optimizer.lr=0.5", "run.remote=mirror"}),
             ContainsSubstring("another run.dir and another run.remote"));
  CHECK_THAT(train({"train.microbatch_size=2", "callbacks.speed_monitor={}"}).err,
             ContainsSubstring("already finished"));
}

TEST_CASE_METHOD(Project, "a fixed key cannot be set or unset in the middle of a run") {
  const Strings longer = {"train.max_duration=13ba"};
  const Strings set = {"tokenizer.lowercase=true"};
  const bool was_set = GENERATE(false, true);
  train(was_set ? set : Strings{});
  CHECK_THAT(refusal_to_resume(was_set ? longer : longer + set),
             ContainsSubstring("have changed: tokenizer.lowercase"));
}

TEST_CASE_METHOD(Project, "a run does not go on as if it had begun from another model") {
  train({"run.dir=first", "train.max_duration=2ba"});
  train({"run.dir=second", "train.max_duration=2ba", "run.seed=2"});
  const std::string key = GENERATE("model.from", "load.from");
  const Strings rest = key == "load.from" ? Strings{"load.weights_only=true"} : Strings{};
  train(rest + Strings{key + "=first", "train.max_duration=2ba"});
  CHECK_THAT(refusal_to_resume(rest + Strings{key + "=second"}),
             ContainsSubstring("have changed: " + key));

  fs::create_directory("moved");
  fs::rename("first", "moved/first");
  CHECK_THAT(train(rest + Strings{key + "=moved/first"}).err, ContainsSubstring("at batch 2"));
}

TEST_CASE_METHOD(Project, "weights are not loaded under another vocabulary") {
  write("one.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\ncat\n");
  write("other.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ncat\nthe\n");
  train({"run.dir=first", "tokenizer.vocab=one.txt"});
  const Outcome outcome = run_tactus(
      train_arguments({"load.from=first", "load.weights_only=true", "tokenizer.vocab=other.txt"}));
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring("vocabulary"));
}

TEST_CASE_METHOD(Project,
                 "a link that has moved on is the same start, and a later checkpoint is not") {
  const Strings first = {"run.dir=first", "callbacks.checkpoint_saver.keep=1"};
  const std::string latest = "model.from=first/checkpoints/latest";
  train(first + Strings{"train.max_duration=2ba"});
  train({latest, "train.max_duration=2ba"});
  train(first + Strings{"train.max_duration=4ba"});
  CHECK_THAT(refusal_to_resume({"model.from=first/checkpoints/checkpoint-4"}),
             ContainsSubstring("have changed: model.from"));
  CHECK_THAT(train({latest}).err, ContainsSubstring("at batch 2"));
}

}  // namespace tactus::test
