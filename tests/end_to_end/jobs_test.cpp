#include <format>
#include <numeric>

#include "support/libraries.h"
#include "support/tables.h"

namespace tactus::test {
namespace {

fs::path job_file(const char* name) { return source_folder() / "tests/parity/golden/jobs" / name; }

// A TableProject with dropout that trains on the golden rows, and evaluates on them.
struct JobProject : TableProject {
  JobProject() { write("vocab.txt", contents_of(job_file("tagger_teacher/vocab.txt"))); }

  static Strings on(const char* type, const char* file) {
    return {std::format("data.train.type={}", type),
            "data.train.files=" + job_file(file).string(),
            "data.eval.files=" + job_file(file).string(),
            "data.train.max_length=16",
            "train.batch_size=9",
            "train.max_duration=6ba",
            "optimizer.eps=1e-4",
            "callbacks.checkpoint_saver.interval=4ba"};
  }
  static Strings rows() { return on("jsonl", "rows.jsonl"); }
};

nlohmann::json scored(const Strings& arguments) { return json_lines_of("eval", arguments).at(0); }

}  // namespace

TEST_CASE_METHOD(
    JobProject,
    "each job resumes, is the same however its batch is split, and is scored from its folder") {
  // No two rows have the same `other`, which rounding could rank either way.
  const Strings settings = GENERATE(
      rows() + Strings{"model.type=embedder", "data.train.field=[text, match, other]"},
      rows() + Strings{"model.problem_type=multi_label", "model.class_weights=balanced",
                       "data.train.label=classes", "data.train.field=other"},
      rows() + Strings{"model.problem_type=binary", "data.train.label=flag",
                       "data.train.field=other", R"(model.labels=["no", "yes"])"},
      rows() + Strings{"model.type=regressor", "data.train.label=[x, y]", "data.train.field=other"},
      rows() + Strings{"model.type=tagger", "data.train.label=tags", "data.train.max_length=6",
                       "data.train.too_long=split",
                       "algorithms.distillation.teacher=" + job_file("tagger_teacher").string()},
      on("squad", "squad.json") +
          Strings{"model.type=question_answerer", "model.may_abstain=true", "data.train.stride=2"});
  CAPTURE(settings);
  train(settings);
  train(settings + Strings{"run.dir=resumed", "run.resume=run/checkpoints/checkpoint-4"});
  CHECK(contents_of("resumed/checkpoints/latest/model.safetensors") ==
        contents_of("run/checkpoints/latest/model.safetensors"));
  train_on(2, settings + Strings{"run.dir=split", "train.microbatch_size=2"});
  check_same_metrics("split", "run");

  REQUIRE(run_tactus({"convert", "run", "folder"}).status == 0);
  const nlohmann::json alone =
      scored({"folder", "--input", settings[1].substr(settings[1].find('=') + 1)});
  const nlohmann::json in_training = metrics_of("run", "eval").back();
  REQUIRE(alone.size() > 4);
  for (const auto& [name, value] : alone.items()) {
    CAPTURE(name);
    if (value.is_number()) {
      CHECK_THAT(value.get<double>(), WithinAbs(in_training.at(name).get<double>(), 1e-5));
    } else {
      CHECK(value == in_training.at(name));
    }
  }
}

TEST_CASE_METHOD(JobProject, "an embedder's checkpoints declare their pooling, and are rotated") {
  write("pairs.csv", "a,b,label\nw5,w6,1\nw7,w8,0\nw9,w10,1\nw11,,0\n");
  const Strings settings = {"model.type=embedder", "model.pooling=cls",
                            "data.train.files=pairs.csv", "data.train.text=[a, b]"};
  CHECK_THAT(check(settings).err, ContainsSubstring("pairs.csv:5: text 2 is empty"));
  CHECK_THAT(check({"model.type=embedder"}).err, ContainsSubstring("needs two columns of text"));
  CHECK_THAT(train(settings + Strings{"data.train.only_label=1", "train.max_duration=4ba",
                                      "callbacks.checkpoint_saver.interval=1ba"})
                 .err,
             ContainsSubstring("2 samples"));
  CHECK(names_in("run/checkpoints") == Strings{"checkpoint-3", "checkpoint-4", "latest"});
  CHECK(predicted({"run", "w5 w6"}) ==
        predicted({"run", "--embeddings", "--pooling=cls", "w5 w6"}));
  CHECK(predicted({"run", "--input", "pairs.csv"})[0]["embedding"] ==
        predicted({"run", "w5", "w7", "w9", "w11"})[0]["embedding"]);
}

TEST_CASE_METHOD(JobProject, "an embedder keeps the steps that its first model declared") {
  fs::copy(job_file("tagger_teacher"), "first");
  write(
      "first/modules.json",
      R"([{"type": "Transformer", "path": ""}, {"type": "Pooling", "path": "p"}, {"type": "Normalize", "path": "n"}])");
  write("first/p/config.json", R"({"pooling_mode": ["max", "cls"]})");
  train(rows() + Strings{"model=", "model.type=embedder", "model.from=first",
                         "data.train.field=[text, match]"});
  fs::remove_all("first");
  const std::vector<double> vector = predicted({"run", "w5 w6"})[0]["embedding"];
  CHECK(vector.size() == 12);
  CHECK_THAT(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0),
             WithinAbs(1, 1e-5));
}

TEST_CASE_METHOD(JobProject, "answers and entities come with their offsets in characters") {
  train(on("squad", "squad.json") + Strings{"model.type=question_answerer"});
  const std::string context = "w7 w8 w9 w10 w11 w12 w13 w14 w15 w16 w17 w18 w19 w20 w21";
  // Each zero-width space is one character of three bytes, and makes no token.
  const nlohmann::json answer = predicted({"run", "w5\t\u200B\u200B " + context})[0];
  const std::size_t start = answer["start"];
  CHECK(answer["answer"] == context.substr(start - 3, answer["end"].get<std::size_t>() - start));
  CHECK(predicted({"run", "--input", job_file("squad.json"), "--keep", "id"}).at(15)["id"] ==
        "q15");

  write("tags.conll", "w5 B-X\nw6 I-X\nw7 O\n\nw7 O\nw5 B-X\nw6 I-X\n");
  train({"run.dir=tagger", "model.type=tagger", "data.train.type=conll",
         "data.train.files=tags.conll", "train.max_duration=60ba", "optimizer.lr=1e-2"});
  nlohmann::json entities = predicted({"tagger", "w7\u00A0 w5  w6"})[0]["entities"];
  REQUIRE(entities.size() == 1);
  entities[0].erase("score");
  CHECK(entities[0] == R"({"entity_group": "X", "word": "w5  w6", "start": 4, "end": 10})"_json);
  CHECK(scored({"tagger", "--input", "tags.conll"})["entity_f1"] == 1.0);
}

TEST_CASE_METHOD(JobProject, "a wrong answer, teacher or weight is refused with its cause") {
  write("bad.json", R"({"data": [{"paragraphs": [{"context": "w5 w6", "qas": [
    {"id": "x", "question": "w7", "answers": [{"text": "w8", "answer_start": 2}]}]}]}]})");
  const Strings questions = {"model.type=question_answerer", "data.train.type=squad",
                             "data.train.files=bad.json"};
  const auto taught = [](const char* teacher) {
    return "algorithms.distillation.teacher=" + job_file(teacher).string();
  };
  const auto [settings, message] = GENERATE_COPY(table<Strings, std::string>({
      {questions,
       R"(bad.json: question 1 (id "x"): the answer is "w8", but at character 2 the context has " w6")"},
      {{"model.type=question_answerer"}, R"(give the data type = "squad")"},
      {{taught("tagger_teacher")}, "is a tagger, and the model a classifier"},
      {{taught("classifier_teacher")}, "it lacks classifier"},
      {rows() + Strings{"data.train.label=class", "tokenizer.vocab=", taught("classifier_teacher")},
       "the teacher needs the model's tokenizer"},
      {{"model.class_weights=[1, 2, 3]"}, "has 3 weights for 2 classes"},
      {{"model.class_weights.poss=2"}, R"(did you mean "pos"?)"},
      {rows() + Strings{"model.problem_type=binary", "data.train.label=class"},
       "needs two classes, and there are 3"},
  }));
  CHECK_THAT(check(settings).err, ContainsSubstring(message));
}

TEST_CASE_METHOD(TableProject, "every way to write several labels gives the same classes") {
  const auto [rows, setting] = GENERATE(table<std::string, std::string>({
      {"text,label\ngood,\"0, 2\"\nbad,\nfine,2\nfilm,1\n", "run.seed=1"},
      {"text,label\ngood,0|2\nbad,\nfine,2\nfilm,1\n", "data.train.label_separator=|"},
      {"text,label\ngood,[0 2]\nbad,[]\nfine,[2]\n[1],[1]\n", "run.seed=1"},
      {"text,label\ngood,[1 0 1]\nbad,[0 0 0]\nfine,[0 0 1]\nfilm,[0 1 0]\n", "run.seed=1"},
      {"text,0,1,2\ngood,1,0,TRUE\nbad,0,0,0\nfine,0,0,1.0\nfilm,0,1,0\n",
       R"(data.train.label=["0", "1", "2"])"},
  }));
  write("rows.csv", rows);
  const Outcome outcome = check({"model.problem_type=multi_label", setting});
  CAPTURE(rows, outcome.err);
  CHECK_THAT(outcome.out, ContainsSubstring(R"(in training: "0" 1, "1" 1, "2" 2)") &&
                              ContainsSubstring(R"(→ "0" 1, "1" 0, "2" 1)"));
}

TEST_CASE_METHOD(TableProject, "several labels that could be misread are refused") {
  const auto [rows, setting, message] = GENERATE(table<std::string, std::string, std::string>({
      {"text,label\ngood,a\nbad,a;b\n", "run.seed=1", "rows.csv:3: set label_separator"},
      {"text,label\ngood,[0 1]\nbad,[0 0]\n", "run.seed=1",
       "rows.csv:3: this row and rows.csv:2 differ"},
      {"text,a,b\ngood,1,0\nbad,,1\n", "data.train.label=[a, b]",
       R"(rows.csv:3: "a" is ""; expected 0 or 1)"},
  }));
  write("rows.csv", rows);
  CHECK_THAT(check({"model.problem_type=multi_label", setting}).err, ContainsSubstring(message));
}

TEST_CASE_METHOD(TableProject,
                 "a constant predictor gets a warning, and predict carries columns along") {
  write("same.csv", "id,text,label\n=1,good,pos\nb,good,neg\n");
  const Outcome outcome = train({"data.eval.files=same.csv"});
  CHECK_THAT(outcome.err, ContainsSubstring("every prediction is \""));
  CHECK_THAT(outcome.out, ContainsSubstring("true \\ predicted  neg  pos"));

  const Strings keeping = {"run", "--input", "same.csv", "--keep", "id", "--keep", "label"};
  const nlohmann::json row = predicted(keeping).at(1);
  CHECK((row["id"] == "b" && row["input_label"] == "neg"));
  REQUIRE(run_tactus(Strings{"predict", "-o", "out.csv"} + keeping).status == 0);
  CHECK_THAT(contents_of("out.csv"),
             ContainsSubstring("id,input_label,label,") && ContainsSubstring("\n'=1,pos,"));
}

TEST_CASE_METHOD(TableProject, "Parquet trains to the same losses as the same rows in CSV") {
  needs_arrow();
  const std::string reviews = source_folder() / "tests/fixtures/arrow/reviews";
  const Strings settings =
      GENERATE(Strings{"data.train.label=label"}, Strings{"model.type=masked_lm"}) +
      Strings{"train.max_duration=2ep", "train.batch_size=8", "data.train.held_out=0.25"};
  train(settings + Strings{"data.train.files=" + reviews + ".csv"});
  train(settings + Strings{"data.train.files=" + reviews + ".parquet", "data.train.type=parquet",
                           "run.dir=parquet"});
  CHECK(metrics_of("parquet") == metrics_of("run"));
}

TEST_CASE_METHOD(TableProject,
                 "the hub's class names keep their order, and meet a model's by name") {
  needs_arrow();
  const std::string hub = source_folder() / "tests/fixtures/arrow/hub.parquet";
  const Outcome outcome = train({"data.train.type=parquet", "data.train.files=" + hub});
  CHECK_THAT(outcome.err,
             ContainsSubstring(R"("worse" 20, "better" 20, "same" 0)") &&
                 ContainsSubstring(
                     "hub.parquet:41: this row has no label (-1), and is left out (2 in all)"));

  write("rows.csv", "text,label\ngood,BETTER\nbad,WORSE\n");
  train({"run.dir=other", "train.max_duration=40ba", "optimizer.lr=1e-2"});
  const nlohmann::json result = scored({"other", "--input", hub});
  CHECK(result["count"] == 40);
  CHECK(result["accuracy"] > 0.6);
}

}  // namespace tactus::test
