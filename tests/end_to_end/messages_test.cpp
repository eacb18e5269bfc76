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

}  // namespace tactus::test
