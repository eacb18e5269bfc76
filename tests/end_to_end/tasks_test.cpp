#include <catch2/generators/catch_generators.hpp>
#include <format>

#include "core/strings.h"
#include "support/jobs.h"
#include "support/libraries.h"
#include "support/tables.h"

namespace tactus::test {
namespace {

// A Project with a table, whose labels all follow from whether a sentence has the word "cat".
struct Labelled : Project {
  Labelled() {
    std::string table = "text,other,class,number,tags,id\n";
    std::string documents;
    int count = 0;
    for (const std::string& line : detail::split(detail::trim(small_corpus(150)), '\n')) {
      Strings tags;
      for (const std::string& word : detail::split(line, ' ')) {
        tags.emplace_back(word == "cat" ? "PET" : "O");
      }
      const bool has_cat = std::ranges::count(tags, "PET") > 0;
      table += std::format("\"{}\",a garden,{},{},{},{}\n", line, has_cat ? "=cat" : "none",
                           has_cat ? 2.5 : -1, detail::join(tags, " "), count);
      documents += line + (++count % 5 == 0 ? "\n\n" : "\n");
    }
    write("rows.csv", table);
    write("documents.txt", documents);
  }

  static Strings task(const std::string& type, const std::string& label) {
    return {"model.type=" + type,        "data.eval=",
            "data.train.layout=",        "data.train.type=table",
            "data.train.files=rows.csv", "data.train.held_out=0.2",
            "data.train.label=" + label};
  }
  static Strings long_enough() {
    return {"train.max_duration=200ba", "train.eval_interval=1dur",
            "callbacks.checkpoint_saver.interval=1dur"};
  }
};

}  // namespace

TEST_CASE_METHOD(Labelled, "a classifier learns, and labels new rows in order") {
  train(task("bert_classifier", "class") + long_enough());
  CHECK(metrics_of("run", "eval").back()["matthews"] == 1.0);

  std::string table = "id;TEXT\r\n";
  for (int i = 0; i < 300; ++i) {
    table += std::format("{};the {} sleeps\r\n", i, i % 3 == 0 ? "cat" : "dog");
  }
  write("new.csv", table);
  fs::remove("rows.csv");
  const std::vector<nlohmann::json> rows = predicted({"run", "--input", "new.csv"});
  REQUIRE(rows.size() == 300);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    REQUIRE(rows[i]["line"] == i + 2);
    REQUIRE(rows[i]["label"] == (i % 3 == 0 ? "=cat" : "none"));
  }
  CHECK(rows[0]["probability"] == rows[0]["probabilities"]["=cat"]);

  REQUIRE(run_tactus({"predict", "run", "--input", "new.csv", "-o", "out.csv"}).status == 0);
  CHECK(contents_of("out.csv").starts_with(
      "label,line,probabilities.=cat,probabilities.none,probability,text\n'=cat,2,"));
  CHECK_THAT(run_tactus({"predict", "run", "--input", "new.csv", "-o", "new.csv"}).err,
             ContainsSubstring("would replace the input"));
  write("new.csv", table + "1;too;many\n");
  CHECK(run_tactus({"predict", "run", "--input", "new.csv", "-o", "bad.csv"}).status == 2);
  CHECK_FALSE(fs::exists("bad.csv"));

  REQUIRE(run_tactus({"convert", "run", "exported"}).status == 0);
  CHECK(predicted({"exported", "the cat sleeps"}) == predicted({"run", "the cat sleeps"}));
  const auto embeddings = predicted({"run", "--embeddings", "the cat", "a dog", "the cat"});
  CHECK(embeddings[0]["embedding"].size() == 16);
  CHECK(embeddings[0] != embeddings[1]);
  CHECK(predicted({"exported", "--embeddings", "the cat", "a dog", "the cat"}) == embeddings);
}

TEST_CASE_METHOD(Labelled, "a stored head follows its classes into another order") {
  train(task("bert_classifier", "class") + long_enough());
  fs::rename("run", "first");
  train(task("bert_classifier", "class") +
        Strings{"model.from=first", R"(model.labels=["none", "=cat"])", "optimizer.lr=1e-9"});
  CHECK(predicted({"run", "the cat sleeps"})[0]["label"] == "=cat");

  write("rows.dat", "id,words\n1,the cat sleeps\n2,\n3\n");
  const Outcome unnamed = run_tactus({"predict", "run", "--input", "rows.dat", "--column", "id"});
  CHECK_THAT(unnamed.err, ContainsSubstring("rows.dat:4: the row has 1 cell,"));
  write("rows.dat", "id,words\n1,the cat sleeps\n2,\n");
  CHECK_THAT(run_tactus({"predict", "run", "--input", "rows.dat", "--column", "words"}).err,
             ContainsSubstring("1 of 2 rows have no text, the first at rows.dat:3"));
}

TEST_CASE_METHOD(Labelled, "a regressor learns from pairs") {
  train(task("bert_regressor", "number") + long_enough() +
        Strings{"data.train.text=[other, text]", "optimizer.lr=3e-3"});
  CHECK(metrics_of("run", "eval").back()["pearson"] > 0.99);
  CHECK_THAT(predicted({"run", "a garden\tthe cat sleeps"})[0]["value"].get<double>(),
             WithinAbs(2.5, 0.5));
  CHECK_THAT(run_tactus({"predict", "run", "alone"}).err, ContainsSubstring("takes two texts"));
}

TEST_CASE_METHOD(Labelled, "a tagger labels every word, also of a text that is too long") {
  // So short that training reaches every position.
  train(task("bert_tagger", "tags") + long_enough() +
        Strings{"data.train.max_length=8", "data.train.too_long=split"});
  CHECK(metrics_of("run", "eval").back()["f1"] == 1.0);
  std::string text;
  Strings expected;
  for (int i = 0; i < 20; ++i) {
    text += "the cat sleeps ";
    expected.insert(expected.end(), {"O", "PET", "O"});
  }
  CHECK(predicted({"run", text})[0]["labels"] == expected);
}

TEST_CASE_METHOD(Labelled,
                 "every task and way to batch resumes exactly, and is the same on two processes") {
  Strings settings = GENERATE(
      task("bert_classifier", "class") +
          Strings{"train.bucket_by_length=true", "train.drop_last=true", "train.batch_size=16"},
      // Rounding sways a correlation of answers that are nearly equal, and decides whether equal
      // rows tie in rank. So the weights are large, and each row has its id.
      task("bert_regressor", "number") +
          Strings{"model.initializer_range=0.2", "data.train.text=[id, text]",
                  "train.bucket_by_length=true", "train.batch_size=150tok"},
      task("bert_tagger", "tags") + Strings{"train.drop_last=true", "train.batch_size=150tok"},
      Strings{"model.type=bert_pretraining", "model.whole_word_masking=true",
              "model.loss_average=sequence", "tokenizer.vocab_size=60",
              "data.train.files=documents.txt", "data.eval.files=documents.txt"},
      Strings{
          "data.train.type=mix", "data.train.files=", "data.train.layout=",
          R"(data.train.sources=[{files="train.txt", weight=3}, {type="table", files="rows.csv", text=["text", "other"]}])"});
  CAPTURE(settings);
  settings = settings + Strings{"optimizer.lr=1e-3", "optimizer.eps=1e-4"};
  train(settings);
  train(settings + Strings{"run.dir=resumed", "run.resume=run/checkpoints/checkpoint-4"});
  CHECK(contents_of("resumed/checkpoints/latest/model.safetensors") ==
        contents_of("run/checkpoints/latest/model.safetensors"));
  fs::remove_all(std::getenv("TACTUS_CACHE"));
  train_on(2, settings + Strings{"run.dir=two"});
  check_same_metrics("two", "run");
}

TEST_CASE_METHOD(Labelled, "pretraining reports both losses and both accuracies") {
  train({"model.type=bert_pretraining", "data.train.files=documents.txt",
         "data.eval.files=documents.txt"});
  for (const char* const kind : {"train", "eval"}) {
    const nlohmann::json line = metrics_of("run", kind).back();
    CHECK_THAT(line["mlm_loss"].get<double>() + line["nsp_loss"].get<double>(),
               WithinRel(line["loss"].get<double>(), 1e-6));
  }
  CHECK(metrics_of("run", "eval").back()["nsp_accuracy"] > 0.2);
}

TEST_CASE_METHOD(Labelled, "next_sentence_weight scales its term in training only") {
  const Strings settings = {"model.type=bert_pretraining", "data.train.files=documents.txt",
                            "data.eval.files=documents.txt", "train.max_duration=1ba",
                            "optimizer.lr=0"};
  train(settings + Strings{"run.dir=whole"});
  train(settings + Strings{"model.next_sentence_weight=0.25"});
  const auto share = [](const char* kind, const char* term) {
    return metrics_of("run", kind).back()[term].get<double>() /
           metrics_of("whole", kind).back()[term].get<double>();
  };
  CHECK_THAT(share("train", "nsp_loss"), WithinRel(0.25, 1e-6));
  CHECK(share("train", "mlm_loss") == 1);
  CHECK(share("eval", "nsp_loss") == 1);
}

TEST_CASE_METHOD(Labelled, "each tokenizer goes with its model into the next run") {
  const Strings tokenizer =
      GENERATE(Strings{"tokenizer.type=iupac"},
               Strings{"tokenizer.type=sentencepiece", "tokenizer.vocab_size=60"},
               Strings{"tokenizer.type=ids", "tokenizer.vocab_size=9", "tokenizer.mask_id=0"});
  CAPTURE(tokenizer);
  if (tokenizer[0].ends_with("piece")) needs_sentencepiece();
  if (tokenizer[0].ends_with("ids")) {
    for (const char* const file : {"train.txt", "held-out.txt"}) {
      write(file, "1 2 3 4 5 6 7 8\n8 7 6 5 4 3 2 1\n");
    }
  }
  train(tokenizer);
  train({"model.from=run", "run.dir=next"});
  CHECK(contents_of("next/checkpoints/latest/tokenizer.json") ==
        contents_of("run/checkpoints/latest/tokenizer.json"));
  CHECK(predicted({"next", "1 [MASK] 3"})[0]["masks"].size() == 1);
}

TEST_CASE_METHOD(Workspace, "each bundled recipe for a task reads files with its data's columns") {
  setenv("GLUE_DIR", fs::current_path().c_str(), 1);
  setenv("PROTEIN_DIR", fs::current_path().c_str(), 1);
  const std::string sequences = "seq,label\nMK,10\nVA,1\n";
  const auto [name, folder, rows] = GENERATE_COPY(table<std::string, std::string, std::string>({
      {"glue/cola", "CoLA/", "x\t1\t\ta\nx\t0\t*\tb\n"},
      {"glue/sst2", "SST-2/", "sentence\tlabel\na\t1\nb\t0\n"},
      {"glue/sst2_scratch", "SST-2/", "sentence\tlabel\na\t1\nb\t0\n"},
      {"glue/mrpc", "MRPC/", "Quality\t#1 String\t#2 String\n1\ta\tb\n0\tb\tc\n"},
      {"glue/stsb", "STS-B/", "sentence1\tsentence2\tscore\na\tb\t4.200\nb\tc\t1\n"},
      {"glue/qqp", "QQP/", "question1\tquestion2\tis_duplicate\na\tb\t0\nb\tc\t1\n"},
      {"glue/mnli", "MNLI/", "sentence1\tsentence2\tgold_label\na\tb\tneutral\nb\tc\tentailment\n"},
      {"glue/qnli", "QNLI/", "question\tsentence\tlabel\na\tb\tnot_entailment\nb\tc\tentailment\n"},
      {"glue/rte", "RTE/", "sentence1\tsentence2\tlabel\na\tb\tnot_entailment\nb\tc\tentailment\n"},
      {"protein/stability", "stability.", sequences},
      {"protein/fluorescence", "fluorescence.", sequences},
      {"protein/remote_homology", "remote_homology.", sequences},
      {"protein/secondary_structure", "secondary_structure.", "seq,label\nMK,10\nVA,21\n"},
  }));
  for (const char* const part : {"train.tsv", "dev.tsv", "dev_matched.tsv", "dev_mismatched.tsv",
                                 "train.csv", "valid.csv"}) {
    write(folder + part, rows);
  }
  Strings arguments = {"check", source_folder() / "recipes/bert" / (name + ".toml")};
  if (name.starts_with("glue")) {
    const fs::path small = source_folder() / "tests/fixtures/foreign/reference";
    arguments = arguments + Strings{"--set=model.from=" + small.string(),
                                    "--set=model.weights=false", "--set=data.train.max_length=9"};
  }
  const Outcome outcome = run_tactus(arguments);
  CAPTURE(name, outcome.err);
  CHECK_THAT(outcome.out, ContainsSubstring(" 2 samples"));
}

TEST_CASE_METHOD(Workspace, "each bundled recipe in tasks/ reads files of its data's form") {
  needs_arrow();
  setenv("GLUE_DIR", fs::current_path().c_str(), 1);
  setenv("DATA_DIR", fs::current_path().c_str(), 1);
  const fs::path jobs = source_folder() / "tests/parity/golden/jobs";
  const std::string pairs = "Quality\t#1 String\t#2 String\n1\ta\tb\n0\tb\tc\n1\tc\td\n";
  const auto [name, files, rows,
              samples] = GENERATE_COPY(table<std::string, Strings, std::string, int>({
      {"embedder", {"MRPC/train.tsv", "MRPC/dev.tsv"}, pairs, 2},
      {"reranker", {"MRPC/train.tsv", "MRPC/dev.tsv"}, pairs, 3},
      {"distillation", {"SST-2/train.tsv", "SST-2/dev.tsv"}, "sentence\tlabel\na\t1\nb\t0\n", 2},
      {"multi_label",
       {"train-0.parquet", "validation-0.parquet"},
       contents_of(source_folder() / "tests/fixtures/arrow/emotions.parquet"),
       2},
      {"several_targets", {"emobank.csv"}, "id,V,A,D,text\nx,1,2,3,a\ny,2,3,1,b\nz,3,1,2,c\n", 2},
      {"entities", {"eng.train", "eng.testa"}, "a NN I-NP I-ORG\nb NN O O\n\nc NN O O\n", 2},
      {"squad",
       {"train-v1.1.json", "dev-v1.1.json"},
       R"({"data": [{"paragraphs": [{"context": "a b", "qas": [{"question": "c", "answers": [{"text": "b", "answer_start": 2}]}]}]}]})",
       1},
  }));
  for (const std::string& file : files) write(file, rows);
  Strings arguments = {"check", source_folder() / "recipes/tasks" / (name + ".toml"),
                       "--set=model.from=" + (jobs / "tagger_teacher").string(),
                       "--set=model.weights=false", "--set=data.train.max_length=9"};
  if (name == "distillation") {
    arguments = arguments + Strings{"--set=algorithms.distillation.teacher=" +
                                        (jobs / "classifier_teacher").string(),
                                    R"(--set=model.labels=["eel", "dog", "cat"])"};
  }
  const Outcome outcome = run_tactus(arguments);
  CAPTURE(name, outcome.err);
  CHECK_THAT(outcome.out, ContainsSubstring(std::format(" {} sample", samples)));
}

TEST_CASE_METHOD(Labelled, "prepare does the work that train then finds done") {
  const Outcome prepared = run_tactus({"prepare", "recipe.toml"});
  CHECK_THAT(prepared.out,
             ContainsSubstring("train: 38 samples") && ContainsSubstring("eval: 20 samples"));
  CHECK_THAT(prepared.err, ContainsSubstring("Learnt") && ContainsSubstring("Tokenized"));
  CHECK_FALSE(fs::exists("run"));
  CHECK_THAT(train().err, !ContainsSubstring("Learnt") && !ContainsSubstring("Tokenized"));
}

}  // namespace tactus::test
