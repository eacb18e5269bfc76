#include <format>

#include "support/tables.h"

namespace tactus::test {

TEST_CASE_METHOD(TableProject, "a head is called new only before it is trained") {
  train({"run.dir=first", "model.type=bert_mlm"});
  const Strings settings = {"model.from=first", "data.eval.files=rows.csv"};
  CHECK_THAT(train(settings).err, ContainsSubstring("newly initialised: "));
  CHECK_THAT(train(settings).err, !ContainsSubstring("newly initialised"));
  const Outcome scored = run_tactus({"eval", "run"});
  CHECK(scored.status == 0);
  CHECK_THAT(scored.err, !ContainsSubstring("newly initialised"));
}

TEST_CASE_METHOD(TableProject,
                 "a finished run says that nothing was trained, and how to start anew") {
  train();
  CHECK_THAT(train({"run.threads=1", "log.level=warning"}).err,
             ContainsSubstring("warning: nothing was trained") &&
                 ContainsSubstring("use another run.dir"));
}

TEST_CASE_METHOD(TableProject, "check and train refuse what cannot work") {
  const Strings never = {"data.eval.files=rows.csv", "train.eval_interval=0ba"};
  const Strings decay = {"scheduler.type=warmup_stable_decay", "train.max_duration=10ep",
                         "train.batch_size=1"};
  const auto [settings, message] = GENERATE_COPY(table<Strings, std::string>(
      {{never + Strings{"callbacks.early_stopper={}"}, "early_stopper waits for the loss"},
       {never + Strings{"callbacks.checkpoint_saver.best_metric=f1"},
        "checkpoint_saver waits for the f1"},
       {decay + Strings{"scheduler.warmup=16ba", "scheduler.decay=0.5dur"},
        "would begin before scheduler.warmup"},
       {decay + Strings{"scheduler.warmup=8ep", "scheduler.decay=7ba"},
        "would begin before scheduler.warmup"}}));
  const Outcome checked = check(settings);
  CHECK(checked.status == 2);
  CHECK_THAT(checked.err, ContainsSubstring(message));
  const Outcome trained = run_tactus(train_arguments(settings));
  CHECK(trained.status == 2);
  CHECK_THAT(trained.err, ContainsSubstring(message));
}

TEST_CASE_METHOD(TableProject, "check passes a decay that just fits, and no model without a loss") {
  CHECK(check({"scheduler.type=warmup_stable_decay", "train.max_duration=7ba",
               "scheduler.warmup=0.5dur", "scheduler.decay=0.5dur"})
            .status == 0);
  CHECK_THAT(check({"model.type=bert_encoder"}).err,
             ContainsSubstring("error: model.type: an encoder has no loss"));
}

TEST_CASE_METHOD(Project, "held-out text with nothing to predict is refused, and not scored nan") {
  const std::string seldom = "model.mask_probability=0.01";
  write("word.txt", "cat\n");
  const Outcome refused = run_tactus(train_arguments({seldom, "data.eval.files=word.txt"}));
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err, ContainsSubstring("\"eval\" has nothing to predict"));
  CHECK_FALSE(fs::exists("run/metrics.jsonl"));

  train({seldom, "data.eval.files=train.txt"});
  const Outcome scored = run_tactus({"eval", "run", "--set", "data.eval.files=word.txt"});
  CHECK(scored.status == 2);
  CHECK_THAT(scored.err, ContainsSubstring("nothing to predict"));
}

TEST_CASE_METHOD(TableProject, "a metric that the rows leave undefined says so") {
  write("alike.csv", "text,label\ngood film,pos\nfine,pos\n");
  const Outcome outcome = train({"data.eval.files=alike.csv"});
  CHECK_THAT(outcome.out, ContainsSubstring("auroc                 undefined"));
  CHECK_THAT(outcome.out + outcome.err, !ContainsSubstring("nan"));
}

}  // namespace tactus::test
