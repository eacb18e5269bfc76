#include <format>

#include "support/tables.h"

namespace tactus::test {

TEST_CASE_METHOD(TableProject,
                 "a tagger cuts raw text at punctuation, and leaves a list of words alone") {
  write("rows.csv", "text,label\ngood film,A N\nbad film .,A N O\n");
  train({"model.type=bert_tagger"});
  const nlohmann::json prose = predicted({"run", "[MASK] bad (Film)."})[0];
  CHECK(prose["words"] == Strings{"[MASK]", "bad", "(", "Film", ")", "."});
  write("words.jsonl", prose["words"].dump() + "\n[\"(Film).\"]");
  const auto listed = predicted({"run", "--input", "words.jsonl"});
  CHECK(listed[0]["probabilities"] == prose["probabilities"]);
  CHECK(listed[1]["words"] == Strings{"(Film)."});
}

}  // namespace tactus::test
