#include <format>

#include "support/tables.h"

namespace tactus::test {
namespace {

// A Project with a table whose labels follow from whether a sentence has the word "cat", and a
// recipe for a very small model of any family.
struct FamilyProject : Project {
  FamilyProject() {
    std::string table = "text,class,number,tags\n";
    for (const std::string& line : detail::split(detail::trim(small_corpus(150)), '\n')) {
      Strings tags;
      for (const std::string& word : detail::split(line, ' ')) {
        tags.emplace_back(word == "cat" ? "PET" : "O");
      }
      const bool has_cat = std::ranges::count(tags, "PET") > 0;
      table += std::format("\"{}\",{},{},{}\n", line, has_cat ? "cat" : "none", has_cat ? 2.5 : -1,
                           detail::join(tags, " "));
    }
    write("rows.csv", table);
    write("recipe.toml", R"(run = {dir = "run", device = "cpu"}
tokenizer = {type = "bpe", vocab_size = 400}
data.train = {type = "table", files = ["rows.csv"], max_length = 32, held_out = 0.2}
train = {max_duration = "8ba", batch_size = 8}
optimizer.lr = 3e-3
callbacks = [{type = "checkpoint_saver", interval = "0.5dur"}]
)");
  }

  static Strings small(const std::string& family) {
    const Strings shared = {"model.family=" + family, "model.max_position_embeddings=40"};
    if (family == "distilbert") {
      return shared +
             Strings{"model.n_layers=2", "model.dim=32", "model.n_heads=2", "model.hidden_dim=32"};
    }
    return shared + Strings{"model.num_hidden_layers=2", "model.hidden_size=32",
                            "model.num_attention_heads=2", "model.intermediate_size=32"};
  }

  static nlohmann::json config_in(const fs::path& folder) {
    return nlohmann::json::parse(contents_of(folder / "config.json"));
  }
};

}  // namespace

TEST_CASE_METHOD(FamilyProject, "each family pretrains, resumes, and then learns each task") {
  const std::string family = GENERATE("roberta", "xlm-roberta", "distilbert", "modernbert");
  CAPTURE(family);
  train(small(family));
  const std::string weights = contents_of("run/checkpoints/latest/model.safetensors");
  train(small(family) + Strings{"run.resume=checkpoint-4"});
  CHECK(contents_of("run/checkpoints/latest/model.safetensors") == weights);
  REQUIRE(run_tactus({"convert", "run", "pretrained"}).status == 0);
  CHECK(config_in("pretrained")["model_type"] == family);
  CHECK(predicted({"pretrained", "the [MASK] purrs"}) == predicted({"run", "the [MASK] purrs"}));
  CHECK(predicted({"pretrained", "--embeddings", "a cat"})[0]["embedding"].size() == 32);

  const std::vector<Strings> tasks = {{"classifier", "class", "matthews"},
                                      {"regressor", "number", "pearson"},
                                      {"tagger", "tags", "f1"}};
  for (const Strings& task : tasks) {
    CAPTURE(task);
    train({"model.type=" + task[0], "model.from=pretrained", "tokenizer=", "run.dir=" + task[0],
           "data.train.label=" + task[1], "train.max_duration=150ba"});
    CHECK(metrics_of(task[0], "eval").back()[task[2]] > 0.98);
    REQUIRE(run_tactus({"convert", task[0], "exported"}).status == 0);
    CHECK(predicted({"exported", "the cat sleeps"}) == predicted({task[0], "the cat sleeps"}));
    fs::remove_all("exported");
  }
}

TEST_CASE_METHOD(FamilyProject,
                 "a family that is unknown, or not that of the weights, is refused") {
  CHECK_THAT(run_tactus(train_arguments({"model.family=robreta"})).err,
             ContainsSubstring("did you mean \"roberta\"?"));
  CHECK_THAT(run_tactus(train_arguments(small("roberta") + Strings{"model.dim=32"})).err,
             ContainsSubstring("unknown key \"dim\""));
  train(small("roberta"));
  const Outcome mixed =
      run_tactus(train_arguments({"model.family=modernbert", "model.from=run", "run.dir=other"}));
  CHECK(mixed.status == 2);
  CHECK_THAT(mixed.err, ContainsSubstring("roberta") && ContainsSubstring("modernbert"));
}

TEST_CASE_METHOD(FamilyProject, "a family without token types takes pairs from WordPiece") {
  const Strings pairs = small(GENERATE("roberta", "modernbert")) +
                        Strings{"tokenizer.type=wordpiece", "model.type=classifier",
                                "data.train.label=class", "data.train.text=[text, tags]"};
  train(pairs);
  const auto config =
      nlohmann::json::parse(contents_of("run/checkpoints/latest/tokenizer_config.json"));
  CHECK(config["model_input_names"] == Strings{"input_ids", "attention_mask"});
  REQUIRE(run_tactus({"convert", "run", "exported"}).status == 0);
  CHECK(fs::exists("exported/tokenizer.json"));
  CHECK(predicted({"exported", "A cat\tpurrs"}) == predicted({"run", "A cat\tpurrs"}));
  CHECK_THAT(train(pairs + Strings{"run.resume=checkpoint-4"}).err,
             !ContainsSubstring("vocabulary"));
}

TEST_CASE_METHOD(FamilyProject, "a line feed in a text or a guess does not break its line") {
  train(small("modernbert"));
  // The whole vocabulary, which has a token for each byte.
  const Strings arguments = {"run", "a\ncat [MASK]", "--top", "400"};
  const std::string shown = run_tactus(Strings{"predict"} + arguments).out;
  CHECK(detail::split(detail::trim(shown), '\n').size() == 2);
  CHECK_THAT(shown, ContainsSubstring("a\\ncat") && ContainsSubstring(R"( "\n" )"));
  CHECK(predicted(arguments)[0]["text"] == "a\ncat<mask>");
}

TEST_CASE_METHOD(FamilyProject, "a head of several parts is one layer") {
  train(small("distilbert") + Strings{"model.type=classifier", "data.train.label=class",
                                      R"(algorithms.layer_freezing={start="0ba", end="0ba"})"});
  // The embeddings and two blocks.
  CHECK(metrics_of("run", "train").back()["frozen_layers"] == 3);
}

TEST_CASE_METHOD(FamilyProject, "a text with no tokens at all is refused") {
  const fs::path unframed = source_folder() / "tests/parity/golden/pipelines/smollm.json";
  train(small("modernbert") + Strings{"model.type=classifier", "data.train.label=class",
                                      "tokenizer.vocab=" + unframed.string()});
  CHECK_THAT(run_tactus({"predict", "run", "a cat", ""}).err,
             ContainsSubstring("text 2: it has no text"));
}

TEST_CASE_METHOD(FamilyProject, "byte-level windows keep the line breaks") {
  write("lines.txt", "cat\ndog\ncat\ndog\n");
  Strings arguments = train_arguments(small("modernbert") + Strings{"data.train.type=text",
                                                                    "data.train.files=lines.txt",
                                                                    "data.train.held_out=0"});
  arguments[0] = "check";
  CHECK_THAT(run_tactus(arguments).out, !ContainsSubstring("catdog") && ContainsSubstring("dog"));
}

TEST_CASE_METHOD(Project, "extending a recipe with the other name of its type keeps its sizes") {
  const auto [parent, child] = GENERATE(
      table<std::string, std::string>({{"bert_mlm", "masked_lm"}, {"masked_lm", "bert_mlm"}}));
  write("parent.toml", std::format("extends = 'recipe.toml'\nmodel.type = '{}'", parent));
  write("child.toml", std::format("extends = 'parent.toml'\nmodel.type = '{}'", child));
  REQUIRE(run_tactus({"train", "child.toml"}).status == 0);
  CHECK_THAT(contents_of("run/recipe.toml"), ContainsSubstring("hidden_size = 16\n"));
}

TEST_CASE_METHOD(Project, "bert_mlm is masked_lm of the family bert, also for a resumed run") {
  train({"model.type=bert_mlm"});
  const std::vector<nlohmann::json> whole = metrics_of("run");
  train({"model.type=masked_lm", "model.family=bert", "run.resume=checkpoint-8"});
  CHECK(metrics_of("run") == whole);
}

TEST_CASE_METHOD(Project,
                 "a fast recipe has the vocabulary and the held-out work of its plain one") {
  const std::string folder = GENERATE("bert", "gpt");
  write("prose.txt", small_corpus(600));
  for (const std::string name : {"tiny", "fast"}) {
    const Outcome outcome =
        run_tactus({"train", source_folder() / "recipes" / folder / (name + ".toml"), "--set",
                    "run.dir=" + name, "--set", "train.max_duration=1ba", "--set",
                    "data.train.files=prose.txt"});
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
  }
  const std::string vocabulary = folder == "bert" ? "vocab.txt" : "tokenizer.json";
  CHECK(contents_of("fast/checkpoints/latest/" + vocabulary) ==
        contents_of("tiny/checkpoints/latest/" + vocabulary));
  // These depend on what is scored, and not on the model.
  const char* const key = folder == "bert" ? "word_frequency_loss" : "count";
  CHECK(metrics_of("fast", "eval").back().at(key) == metrics_of("tiny", "eval").back().at(key));
}

TEST_CASE_METHOD(Project, "the bundled ModernBERT recipe trains") {
  const std::string recipe = source_folder() / "recipes/modernbert/tiny.toml";
  const Outcome outcome = run_tactus({"train", recipe, "--set", "train.max_duration=2ba"});
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK_THAT(contents_of("runs/modernbert-tiny/checkpoints/latest/config.json"),
             ContainsSubstring("ModernBertForMaskedLM"));
}

TEST_CASE_METHOD(FamilyProject, "the manual's new family gets every task") {
  const auto run = [](Strings arguments) {
    Outcome outcome = Program(std::move(arguments), "docs_extending").finish();
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome;
  };
  run(train_arguments(small("looking_near")));
  CHECK_THAT(run({"predict", "run", "--json", "the [MASK] purrs"}).out, ContainsSubstring("masks"));
  CHECK_THAT(run({"predict", "run", "--embeddings", "--json", "a cat"}).out,
             ContainsSubstring("embedding"));
  const auto [type, label, metric] =
      GENERATE(table<std::string, std::string, std::string>({{"classifier", "class", "matthews"},
                                                             {"regressor", "number", "pearson"},
                                                             {"tagger", "tags", "f1"}}));
  run(train_arguments({"model.type=" + type, "model.from=run", "tokenizer=", "run.dir=tuned",
                       "data.train.label=" + label, "train.max_duration=400ba"}));
  CHECK(metrics_of("tuned", "eval").back()[metric] > 0.98);
}

}  // namespace tactus::test
