#include "support/program.h"

namespace tactus::test {

TEST_CASE_METHOD(Project, "a changed recipe is printed, and applied or refused") {
  train();
  const auto before = tree_of("run");
  const auto refusal = [&](const Strings& assignments) {
    const Outcome outcome = run_tactus(train_arguments(assignments));
    CHECK(outcome.status == 2);
    CHECK(tree_of("run") == before);
    return outcome.err;
  };

  SECTION("what is safe is applied") {
    const Outcome outcome = train({"train.max_duration=14ba", "optimizer.lr=0.5",
                                   "train.microbatch_size=2", "train.eval_interval=1ba"});
    CHECK_THAT(outcome.err,
               ContainsSubstring("optimizer.lr was 0.01 and is now 0.5") &&
                   ContainsSubstring("train.microbatch_size was \"auto\" and is now 2") &&
                   ContainsSubstring("the learning rate jumps"));
    CHECK_THAT(metrics_of("run", "train").at(12)["lr"].get<double>(),
               WithinRel(0.5 * 2 / 12, 1e-9));
    CHECK(metrics_of("run", "eval").size() == 5);
    CHECK_THAT(contents_of("run/recipe.toml"), ContainsSubstring("lr = 0.5"));
  }
  SECTION("what is not is refused") {
    CHECK_THAT(refusal({"model.num_attention_heads=4"}),
               ContainsSubstring("have changed: model.num_attention_heads"));
    CHECK_THAT(refusal({"tokenizer.vocab_size=40"}), ContainsSubstring("the vocabulary"));
    CHECK_THAT(refusal({"data.train.layout=windows"}), ContainsSubstring("the training data"));
    write("train.txt", small_corpus(37) + "the cat purrs in the mill .\n");
    CHECK_THAT(refusal({}), ContainsSubstring("the training data"));
  }
  SECTION("unless told otherwise") {
    CHECK_THAT(
        train({"model.intermediate_size=8", "run.allow_changes=true", "train.max_duration=13ba"})
            .err,
        ContainsSubstring("of another shape: bert.encoder.layer.0.intermediate.dense.bias"));
  }
  SECTION("the same text in another place or encoding is no change of data") {
    write("moved.txt", "\xEF\xBB\xBF" + contents_of("train.txt"));
    CHECK_THAT(train({"data.train.files=moved.txt"}).err, ContainsSubstring("already finished"));
  }
}

TEST_CASE_METHOD(Project, "a run resumes after the model that it began from is gone") {
  train({"run.dir=first"});
  train({"model.from=first/checkpoints/checkpoint-4"});
  fs::remove_all("first");
  CHECK_THAT(train({"model.from=first/checkpoints/checkpoint-4", "train.max_duration=13ba"}).err,
             ContainsSubstring("at batch 12"));
  CHECK(run_tactus({"train", "run", "--set", "train.max_duration=14ba"}).status == 0);
}

TEST_CASE_METHOD(Project, "a run that loads another's weights takes its vocabulary too") {
  train({"run.dir=first"});
  const std::string vocabulary = contents_of("first/checkpoints/latest/vocab.txt");
  write("new.txt", "the roof sings under a cat\n");
  Strings second = {"load.from=first", "load.weights_only=true", "data.train.files=new.txt"};
  train(second);
  CHECK(contents_of("run/checkpoints/latest/vocab.txt") == vocabulary);

  fs::remove_all("first");
  second.emplace_back("train.max_duration=13ba");
  CHECK_THAT(train(second).err, ContainsSubstring("at batch 12"));
}

TEST_CASE_METHOD(Project, "a run that was stopped early goes on once its stopper is changed") {
  const std::string stopper = "callbacks.threshold_stopper.threshold=99";
  train({stopper});
  CHECK_THAT(train({stopper, "callbacks.checkpoint_saver.keep=9"}).err,
             ContainsSubstring("already finished, at batch 4") &&
                 ContainsSubstring(R"("threshold_stopper" stopped it)"));
  train(GENERATE(Strings{}, Strings{"callbacks.threshold_stopper.threshold=0"}));
  train({"run.dir=whole"});
  CHECK(metrics_of("run") == metrics_of("whole"));
}

TEST_CASE_METHOD(Project, "extending a run warns of the algorithms' times that stretch with it") {
  const std::string warmup = "algorithms.batch_size_warmup.duration=0.5dur";
  train({warmup});
  CHECK_THAT(
      train({warmup, "train.max_duration=16ba"}).err,
      ContainsSubstring("duration is a share of the run, and changes with its length; it was 6ba"));
}

}  // namespace tactus::test
