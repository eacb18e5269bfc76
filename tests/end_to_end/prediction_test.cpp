#include <cmath>
#include <format>

#include "support/tables.h"

namespace tactus::test {
namespace {

void set_in(const fs::path& file, const std::string& key, const nlohmann::json& value) {
  nlohmann::json stored = nlohmann::json::parse(contents_of(file));
  stored[key] = value;
  write(file, stored.dump());
}

}  // namespace

TEST_CASE_METHOD(TableProject,
                 "a tagger cuts raw text at punctuation, and leaves a list of words alone") {
  write("rows.csv", "text,label\ngood film,A N\nbad film .,A N O\n");
  train({"model.type=bert_tagger"});
  const nlohmann::json prose = predicted({"run", "[MASK] bad (Film)."})[0];
  CHECK(prose["words"] == Strings{"[MASK]", "bad", "(", "Film", ")", "."});
  // Alone, since the other rows of a batch change the rounding.
  write("words.jsonl", prose["words"].dump());
  CHECK(predicted({"run", "--input", "words.jsonl"})[0]["probabilities"] == prose["probabilities"]);
  write("words.jsonl", R"(["(Film)."])");
  CHECK(predicted({"run", "--input", "words.jsonl"})[0]["words"] == Strings{"(Film)."});
}

TEST_CASE_METHOD(TableProject, "a converted model keeps its length and its pair of columns") {
  write("rows.csv", "one,two,label\ngood,film,pos\nbad,film,neg\n");
  train({"data.train.text=[one, two]"});
  REQUIRE(run_tactus({"convert", "run", "out"}).status == 0);
  for (const char* const folder : {"out", "run/checkpoints/latest"}) {
    CHECK(nlohmann::json::parse(
              contents_of(fs::path(folder) / "tokenizer_config.json"))["model_max_length"] == 8);
  }
  write("new.csv", "two,one\nfine film bad film good,bad bad bad good good fine\n");
  CHECK(predicted({"out", "--input", "new.csv"}) == predicted({"run", "--input", "new.csv"}));
  CHECK_THAT(run_tactus({"predict", "out", "good"}).err, ContainsSubstring("takes two texts"));
}

TEST_CASE_METHOD(Workspace, "a checkpoint of format 1 is converted with its training length") {
  REQUIRE(run_tactus({"convert", source_folder() / "tests/fixtures/format-1/run", "out"}).status ==
          0);
  const nlohmann::json config = nlohmann::json::parse(contents_of("out/tokenizer_config.json"));
  CHECK(config["tactus_input"]["type"] == "text");
  CHECK(config["model_max_length"] == 16);
}

TEST_CASE_METHOD(TableProject, "a head of several numbers gets no softmax") {
  train();
  REQUIRE(run_tactus({"convert", "run", "out"}).status == 0);
  set_in("out/config.json", "problem_type", "regression");
  const nlohmann::json values = predicted({"out", "good"})[0].at("values");
  const double gap = values["pos"].get<double>() - values["neg"].get<double>();
  CHECK_THAT(1 / (1 + std::exp(-gap)),
             WithinAbs(predicted({"run", "good"})[0]["probabilities"]["pos"].get<double>(), 1e-6));
  CHECK_THAT(
      run_tactus({"eval", "out", "--input", "rows.csv", "--set", "model.type=classifier"}).err,
      ContainsSubstring("config.json: problem_type is \"regression\", with 2 outputs"));
}

TEST_CASE_METHOD(TableProject,
                 "a cross-encoder's sigmoid is applied, and another function is refused") {
  write("rows.csv", "text,label\ngood,1\nbad,0\n");
  train({"model.type=bert_regressor"});
  REQUIRE(run_tactus({"convert", "run", "out"}).status == 0);
  const double logit = predicted({"out", "good"})[0]["value"];
  set_in("out/config.json", "sentence_transformers", nullptr);
  set_in("out/config.json", "sbert_ce_default_activation_function",
         "torch.nn.modules.activation.Sigmoid");
  CHECK_THAT(predicted({"out", "good"})[0]["value"].get<double>(),
             WithinAbs(1 / (1 + std::exp(-logit)), 1e-6));
  set_in("out/config.json", "sentence_transformers", {{"activation_fn", "torch.nn.Tanh"}});
  CHECK_THAT(run_tactus({"predict", "out", "good"}).err,
             ContainsSubstring("\"Tanh\" is not supported"));
}

TEST_CASE_METHOD(TableProject,
                 "rows of mostly unknown tokens get a warning with the first one's line") {
  train();
  write("new.txt", "good film indeed\nMKV LLA bad\nQRS\n");
  CHECK_THAT(run_tactus({"predict", "run", "--input", "new.txt"}).err,
             ContainsSubstring("2 of 3 rows have mostly tokens that are unknown to the model's "
                               "vocabulary, the first at new.txt:2"));
}

TEST_CASE_METHOD(TableProject, "predict sees the training header in a .txt and on standard input") {
  train();
  const nlohmann::json expected = predicted({"run", "good film"})[0]["probabilities"];
  write("new.txt", GENERATE("text\tlabel\ngood film\tpos\n", "id;Text\r\n1;good film\r\n",
                            "Export\nlabel,text\npos,good film\n",
                            R"({"label": "pos", "text": "good film"})"));
  const auto rows = predicted({"run", "--input", "new.txt"});
  REQUIRE(rows.size() == 1);
  CHECK(rows[0]["probabilities"] == expected);
  const Outcome piped = Program({"-c", R"(cat new.txt | "$0" predict run --json --input -)",
                                 binary_folder() / "tactus"},
                                "/bin/bash")
                            .finish();
  CHECK(nlohmann::json::parse(piped.out) == rows[0]);
}

TEST_CASE_METHOD(TableProject,
                 "text that looks like another table gets a warning, and prose none") {
  train();
  write("new.txt",
        GENERATE("good film\tpos\nbad film\tneg\n", "review,label\ngood,pos\n", "text\ngood\n"));
  CHECK_THAT(run_tactus({"predict", "run", "--input", "new.txt"}).err,
             ContainsSubstring("new.txt:1: this looks like a table"));
  CHECK_THAT(run_tactus({"predict", "run", "--input", "new.txt", "--format=text"}).err,
             !ContainsSubstring("table"));
  write("new.txt", "good, fine film\nbad, bad film\n");
  CHECK_THAT(run_tactus({"predict", "run", "--input", "new.txt"}).err, !ContainsSubstring("table"));
}

TEST_CASE_METHOD(TableProject, "no output replaces an input, a model or a part of a run") {
  train({"callbacks.csv_logger.file=steps.csv"});
  REQUIRE(run_tactus({"convert", "run", "out"}).status == 0);
  fs::create_symlink("run/metrics.jsonl", "link.jsonl");
  const auto write_to = [](const std::string& file) {
    return run_tactus({"predict", "run", "good", "--embeddings", "-o", file});
  };
  for (const char* const file :
       {"run/checkpoints/latest/model.safetensors",
        "run/checkpoints/checkpoint-2/optimizer.safetensors", "out/model.safetensors",
        "run/metrics.jsonl", "run/history.jsonl", "run/steps.csv", "rows.csv", "link.jsonl"}) {
    const std::string before = contents_of(file);
    CHECK_THAT(write_to(file).err,
               ContainsSubstring(std::string(file) + ": the output would replace"));
    CHECK(contents_of(file) == before);
  }
  for (const char* const file :
       {"run/mine.csv", "run/mine.csv", "out/mine.safetensors", "out/mine.safetensors"}) {
    CHECK(write_to(file).status == 0);
  }
}

}  // namespace tactus::test
