#include <cmath>
#include <format>

#include "core/json.h"
#include "support/tables.h"

namespace tactus::test {
namespace {

// "upper" is a classifier of POS and NEG, in that order, that knows rows.csv by heart.
struct TrainedClasses : TableProject {
  explicit TrainedClasses(const Strings& assignments = {}) {
    write("upper.csv", "text,label\ngood film,POS\nbad film,NEG\nfine,POS\n");
    train(Strings{"run.dir=first", "data.train.files=upper.csv", "model.labels=[POS, NEG]",
                  "train.max_duration=40ba", "optimizer.lr=0.01"} +
          assignments);
    REQUIRE(run_tactus({"convert", "first", "upper"}).status == 0);
  }

  /// For a run that changes no prediction.
  static Strings tuning(const std::string& run) {
    return {"model.from=upper", "data.eval.files=rows.csv", "optimizer.lr=1e-9", "run.dir=" + run};
  }
  static double accuracy_of(const std::string& run) {
    return metrics_of(run, "eval").back()["accuracy"];
  }
  static void change_config(const nlohmann::json& change) {
    nlohmann::json config = detail::read_json_object("upper/config.json");
    config.update(change);
    write("upper/config.json", config.dump());
  }
};

std::string refusal_of_training(const Strings& assignments) {
  const Outcome outcome = run_tactus(train_arguments(assignments));
  CHECK(outcome.status == 2);
  return outcome.err;
}

}  // namespace

TEST_CASE_METHOD(TrainedClasses, "a head's classes meet the data's in any letter case") {
  CHECK(json_lines_of("eval", {"upper", "--input=rows.csv"}).back()["accuracy"] == 1);
  train(tuning("kept") + Strings{"model.class_weights={neg = 2}"});
  CHECK(accuracy_of("kept") == 1);
  train(tuning("reordered") + Strings{"model.labels=[neg, pos]"});
  CHECK(accuracy_of("reordered") == 1);
  CHECK_THAT(
      refusal_of_training({"load.from=first", "load.weights_only=true", "model.labels=[neg, pos]"}),
      ContainsSubstring("has the classes POS, NEG, and the model neg, pos"));
}

TEST_CASE_METHOD(TrainedClasses,
                 "classes of other names need a new head, or a word on their order") {
  write("rows.csv", "text,label\ngood film,yes\nbad film,no\nfine,yes\n");
  CHECK_THAT(refusal_of_training(tuning("refused")),
             ContainsSubstring("has the classes POS, NEG, and the model no, yes") &&
                 ContainsSubstring("model.new_head = true"));
  train(tuning("ordered") + Strings{"model.labels=[yes, no]", "model.match_classes=order"});
  CHECK(accuracy_of("ordered") == 1);
  CHECK_THAT(train(tuning("new") + Strings{"model.new_head=true"}).err,
             ContainsSubstring("newly initialised: classifier.bias, classifier.weight"));
}

TEST_CASE_METHOD(TrainedClasses, "a teacher's classes meet the student's by name") {
  write("recipe.toml",
        contents_of("recipe.toml") +
            "[[algorithms]]\ntype = 'distillation'\nteacher = './upper'\nalpha = 1\n");
  train({"data.eval.files=rows.csv", "train.max_duration=120ba", "optimizer.lr=0.01"});
  CHECK(accuracy_of("run") == 1);
  write("rows.csv", "text,label\ngood film,yes\nbad film,no\n");
  CHECK_THAT(refusal_of_training({"run.dir=other"}),
             ContainsSubstring("has the classes POS, NEG, and the model no, yes"));
}

TEST_CASE("a head of one output keeps its meaning when its classes change places") {
  const TrainedClasses project({"model.problem_type=binary"});
  train(TrainedClasses::tuning("run") +
        Strings{"model.problem_type=binary", "model.labels=[neg, pos]"});
  CHECK(TrainedClasses::accuracy_of("run") == 1);
}

TEST_CASE_METHOD(TableProject,
                 "a tagger's classes meet in any letter case, but not single letters") {
  write("rows.csv", "text,label\ngood film,B-MOOD O\nbad,I-MOOD\n");
  train({"model.type=bert_tagger", "run.dir=first"});
  write("rows.csv", "text,label\ngood film,b-mood o\n");
  const Strings tuning = {"model.type=bert_tagger", "model.from=first"};
  CHECK_THAT(check(tuning).out, ContainsSubstring("good/B-MOOD film/O"));
  write("rows.csv", "text,label\ngood film,O o\n");
  CHECK_THAT(check(tuning).out, ContainsSubstring("good/O film/o"));
}

TEST_CASE_METHOD(TrainedClasses, "num_labels wins over placeholders, and must fit real names") {
  change_config({{"num_labels", 2}, {"id2label", {{"0", "LABEL_0"}}}});
  CHECK(predicted({"upper", "bad film"})[0]["label"] == "LABEL_1");
  change_config({{"id2label", {{"0", "POS"}}}});
  CHECK_THAT(run_tactus({"predict", "upper", "bad"}).err,
             ContainsSubstring("config.json: num_labels is 2, and id2label has 1 names"));
  change_config({{"id2label", {{"1", "POS"}, {"2", "NEG"}}}});
  CHECK_THAT(run_tactus({"predict", "upper", "bad"}).err,
             ContainsSubstring("config.json: id2label has no name for 0"));
}

TEST_CASE_METHOD(TableProject, "flags, numbers and names in a cell give the same classes") {
  const auto [cells, counts] = GENERATE(table<Strings, std::string>({
      {{"0,1,1", "1,0,0", "0,0,1"}, R"("0" 1, "1" 1, "2" 2)"},
      {{"0 1 1", "1 0 0", "0 0 1"}, R"("0" 1, "1" 1, "2" 2)"},
      {{"[False, True, True]", "(1, 0, 0)", "['0', '0', '1']"}, R"("0" 1, "1" 1, "2" 2)"},
      {{"1 2", "0", "2"}, R"("0" 1, "1" 1, "2" 2)"},
      {{"{'war', 'old west'}", "('noir',)", "[war]"}, R"("noir" 1, "old west" 1, "war" 2)"},
  }));
  write("rows.csv", std::format("text,label\ngood,\"{}\"\nbad,\"{}\"\nfine,\"{}\"\n", cells[0],
                                cells[1], cells[2]));
  CHECK_THAT(check({"model.problem_type=multi_label"}).out,
             ContainsSubstring("in training: " + counts + "\n"));
}

TEST_CASE_METHOD(TableProject, "cells whose classes cannot be told are refused") {
  const auto [cells, cause] = GENERATE(table<Strings, std::string>({
      {{"war noir", "noir", "crime"}, R"(rows.csv:2: "war noir" may be one class or several)"},
      {{"war,noir", "noir", "war/noir"}, R"(rows.csv:4: "war/noir" may be one class or several)"},
      {{"0,1", "1,0", "0,1"}, "rows.csv:2: every row has a 0 and a 1"},
      {{"110", "011", "100"}, R"(rows.csv:3: "011" may be a class or a flag for each)"},
      {{"[0.2, 0.8]", "[1]", "[0]"}, "rows.csv:2: the label 0.2 is a share"},
  }));
  write("rows.csv", std::format("text,label\ngood,\"{}\"\nbad,\"{}\"\nfine,\"{}\"\n", cells[0],
                                cells[1], cells[2]));
  CHECK_THAT(check({"model.problem_type=multi_label"}).err, ContainsSubstring(cause));
}

TEST_CASE_METHOD(TableProject, "several classes in a cell are refused where a row has one") {
  write("rows.csv", "text,label\ngood,war\nbad,noir\nfine,war|noir\n");
  CHECK_THAT(check().err, ContainsSubstring(R"(rows.csv:4: the label "war|noir" has several)"));
  CHECK(check({R"(model.labels=["war", "noir", "war|noir"])"}).status == 0);
}

TEST_CASE_METHOD(TableProject, "a key of the data that changes nothing is refused") {
  write("rows.csv", "text,other,label\ngood,fine,1\nbad,film,0\nfine,good,1\n");
  const Strings embedder = {"model.type=embedder", "data.train.text=[text, other]"};
  CHECK_THAT(refusal_of_training(embedder + Strings{"data.train.label=label"}),
             ContainsSubstring("label: it has no effect") && ContainsSubstring("only_label"));
  CHECK_THAT(refusal_of_training({"model.type=masked_lm", "data.train.label=other"}),
             ContainsSubstring("label: it has no effect"));
  CHECK_THAT(refusal_of_training({"data.train.label_separator=;"}),
             ContainsSubstring("label_separator: it has no effect"));

  // A resolved recipe spells out the default.
  train(embedder);
  CHECK(run_tactus({"train", "run/checkpoints/latest/recipe.toml", "--set=run.dir=again"}).status ==
        0);
  CHECK_THAT(run_tactus({"eval", "run", "--input=rows.csv", "--label=label"}).err,
             ContainsSubstring("--label: the model is scored without labels"));
}

TEST_CASE_METHOD(TableProject, "a cross-encoder's activation is kept when it is tuned") {
  write("rows.csv", "text,label\ngood,0.9\nbad,0.1\n");
  train({"model.type=bert_regressor", "run.dir=first"});
  REQUIRE(run_tactus({"convert", "first", "scorer"}).status == 0);
  const double logit = predicted({"scorer", "good"})[0]["value"];
  nlohmann::json config = detail::read_json_object("scorer/config.json");
  CHECK(config["sentence_transformers"]["activation_fn"] == "torch.nn.modules.linear.Identity");
  config.erase("sentence_transformers");
  write("scorer/config.json", config.dump());
  write("scorer/config_sentence_transformers.json", R"({"model_type": "CrossEncoder"})");

  const Strings tuning = {"model.type=bert_regressor", "model.from=scorer", "optimizer.lr=1e-9"};
  train(tuning);
  for (const char* const model : {"scorer", "run"}) {
    CHECK_THAT(predicted({model, "good"})[0]["value"].get<double>(),
               WithinAbs(1 / (1 + std::exp(-logit)), 1e-5));
  }
  write("rows.csv", "text,label\ngood,5\nbad,1\n");
  CHECK_THAT(refusal_of_training(tuning + Strings{"run.dir=other"}),
             ContainsSubstring("model.activation = \"identity\""));
  write("scorer/config_sentence_transformers.json",
        R"({"model_type": "CrossEncoder", "prompts": {"a": "b"}, "default_prompt_name": "a"})");
  CHECK_THAT(run_tactus({"predict", "scorer", "good"}).err,
             ContainsSubstring("default_prompt_name"));
}

}  // namespace tactus::test
