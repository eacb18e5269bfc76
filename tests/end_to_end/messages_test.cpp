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
  CHECK_THAT(train({"optimizer.lr=0.5", "log.level=warning"}).err,
             ContainsSubstring("warning: nothing was trained") &&
                 ContainsSubstring("not of the changed recipe") &&
                 ContainsSubstring("use another run.dir"));
}

}  // namespace tactus::test
