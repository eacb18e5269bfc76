#include <format>

#include "support/tables.h"

namespace tactus::test {

TEST_CASE_METHOD(TableProject, "labels that look alike are one class, and the warning shows both") {
  const std::string other = GENERATE("ne\u0301g", "ｎéｇ", "nég\u00A0", "\u200Bnég", "né\u00ADg");
  write("rows.csv", std::format("text,label\nbad,{}\ngood,pos\nfilm,nég\n", other));
  CHECK_THAT(train().err, ContainsSubstring(R"(rows.csv:4: the label "n\u00e9g" looks like ")"));
  CHECK(nlohmann::json::parse(contents_of("run/checkpoints/latest/config.json"))["label2id"] ==
        nlohmann::json{{"nég", 0}, {"pos", 1}});
}

TEST_CASE_METHOD(TableProject, "a missing value is refused, and a column of ids gets a warning") {
  const std::string marker =
      GENERATE("NA", "#N/A", "NaN", "None", "NULL", "\\N", "#DIV/0!", "?", "-1");
  write("rows.csv", std::format("text,label\nbad,neg\ngood,pos\nfilm,{}\n", marker));
  CHECK_THAT(check().err,
             ContainsSubstring(std::format("rows.csv:4: \"{}\" usually marks a missing", marker)));
  CHECK(check().status == 2);
  CHECK(check({std::format("model.labels=['neg', 'pos', '{}']", marker)}).status == 0);

  std::string table = "text,label\n";
  for (int row = 0; row < 20; ++row) table += std::format("good,r{}\n", row);
  write("rows.csv", table);
  CHECK_THAT(check().err, ContainsSubstring("rows.csv:2: there are 20 different labels among 20"));
}

TEST_CASE_METHOD(TableProject, "a label that is another with closing punctuation is refused") {
  const std::string other = GENERATE("pos.", "pos!", "pos...");
  write("rows.csv", std::format("text,label\nbad,neg.\ngood,pos\nfilm,{}\n", other));
  CHECK_THAT(check().err, ContainsSubstring(std::format(
                              R"(rows.csv:4: the label "{}" differs from "pos")", other)) &&
                              !ContainsSubstring("neg"));
}

TEST_CASE_METHOD(TableProject, "a warning about a row comes again when the tokens are cached") {
  write("rows.csv", "text,label\ngood,pos\n\"bad,neg\nfine\",pos\nfilm,neg\n");
  CHECK_THAT(check().err, ContainsSubstring("rows.csv:3: a quote mark"));
  CHECK_THAT(train().err,
             ContainsSubstring("rows.csv:3: a quote mark") && !ContainsSubstring("Tokenized"));
}

TEST_CASE_METHOD(TableProject, "a tagger whose rows have one word each gets a warning") {
  write("rows.csv", "text,label\ngood,A\nfilm,N\n\nbad,A\n");
  CHECK_THAT(check({"model.type=bert_tagger"}).err,
             ContainsSubstring("rows.csv:2: 3 of 3 rows have one word"));
  write("rows.csv", "text,label\ngood film,A N\nbad,A\nfine,A\n");
  CHECK(check({"model.type=bert_tagger"}).err.empty());
}

TEST_CASE_METHOD(TableProject,
                 "numbers that leave out the highest class are scored by the trained head") {
  write("rows.csv", "text,label\ngood,top\nbad,low\nfine,mid\n");
  train({"run.dir=first"});
  write("rows.csv", "text,label\nbad,0\nfine,1\n");
  const Strings score = {"eval", "recipe.toml", "--json", "--set=model.from=first",
                         "--set=data.eval.files=rows.csv"};
  const Outcome outcome = run_tactus(score);
  CHECK(outcome.status == 0);
  CHECK(outcome.out == run_tactus(score + Strings{"--set=model.labels=[low, mid, top]"}).out);
  CHECK_THAT(outcome.err, !ContainsSubstring("newly initialised"));
}

TEST_CASE_METHOD(TableProject, "check and train show the classes, the positive one and a sample") {
  for (const std::string& text : {check().out, train().err}) {
    CHECK_THAT(text, ContainsSubstring(R"(in training: "neg" 1, "pos" 2)") &&
                         ContainsSubstring(R"("pos" is the class that f1 scores)") &&
                         ContainsSubstring(R"([CLS] good film [SEP] → "pos")"));
  }
  write("rows.csv", "text,label\ngood movie,A N\nbad,A\n");
  CHECK_THAT(
      check({"model.type=bert_tagger", "run.dir=tags"}).out,
      ContainsSubstring(R"("A" 2, "N" 1)") && ContainsSubstring("[CLS] good/A [UNK]/N [SEP]"));
}

}  // namespace tactus::test
