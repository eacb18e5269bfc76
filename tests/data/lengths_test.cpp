#include "support/recipes.h"

#include "cli/output/data_summary.h"
#include "support/jobs.h"
#include "support/libraries.h"

namespace tactus::test {
namespace {

// A decoder of 200 positions and files whose texts have 150, 450 and 20 bytes. No two of those can
// merge into one token.
struct LengthProject : Workspace {
  LengthProject() {
    std::string records;
    std::string table = "text,label\n";
    std::string sequences;
    std::string chats;
    for (const int bytes : {150, 450, 20}) {
      std::string text;
      while (std::ssize(text) < bytes) text += "A-";
      records += nlohmann::json{{"text", text}}.dump() + "\n";
      table += text + (bytes > 100 ? ",long\n" : ",short\n");
      sequences += ">protein\n" + text + "\n";
      chats += nlohmann::json{{"prompt", "1+2+3+4+5="}, {"completion", text}}.dump() + "\n";
    }
    write("a.jsonl", records);
    write("a.csv", table);
    write("a.fasta", sequences);
    write("chats.jsonl", chats);
    write("recipe.toml", R"([run]
dir = "run"
device = "cpu"

[model]
type = "causal_lm"
family = "llama"
num_hidden_layers = 1
hidden_size = 16
num_attention_heads = 2
intermediate_size = 16
max_position_embeddings = 200

[tokenizer]
type = "bpe"

[train]
max_duration = "1ep"
batch_size = 2
)");
  }

  static Strings from(const std::string& type, const std::string& file) {
    return {"data.train.type=" + type, "data.train.files=" + file};
  }

  static std::vector<std::int64_t> lengths(const Strings& settings) {
    const Assembled built(settings);
    std::vector<std::int64_t> all(built.setup.train_data->size());
    for (std::int64_t i = 0; i < std::ssize(all); ++i) {
      all[i] = built.setup.train_data->tokens_in(i);
    }
    return all;
  }

  static std::string summary(const Strings& settings) {
    const Assembled built(settings);
    std::string all;
    for (const auto& [title, text] :
         detail::summary_of(*built.setup.train_data, built.setup.evaluators, nullptr,
                            sample_builder(Targets::NextToken)->traits())) {
      all.append(title).append(": ").append(text).append("\n");
    }
    return all;
  }

  Strings mix = {"data.train.type=mix",
                 R"(data.train.sources=[{type="chat", files=["chats.jsonl"], weight=3}, )"
                 R"({type="jsonl", files=["a.jsonl"]}])"};
};

using Lengths = std::vector<std::int64_t>;

}  // namespace

TEST_CASE_METHOD(LengthProject, "a language model gets all of its documents in every format") {
  const Lengths windows = {128, 128, 128, 128, 111};
  CHECK(lengths(from("jsonl", "a.jsonl")) == windows);
  CHECK(lengths(from("table", "a.csv")) == windows);
  const Lengths rows = {151, 200, 200, 51, 21};
  CHECK(lengths(from("jsonl", "a.jsonl") + Strings{"data.train.layout=lines"}) == rows);
  CHECK(lengths(from("fasta", "a.fasta")) == rows);
  CHECK(lengths(from("table", "a.csv") + Strings{"data.train.too_long=skip"}) == Lengths{151, 21});
  CHECK(lengths(from("jsonl", "a.jsonl") + Strings{"model.max_position_embeddings=100"})[0] == 100);

  needs_arrow();
  const fs::path reviews = source_folder() / "tests/fixtures/arrow/reviews";
  const Lengths of_parquet = lengths(from("parquet", reviews.string() + ".parquet"));
  CHECK(of_parquet.at(0) == 128);
  CHECK(of_parquet == lengths(from("table", reviews.string() + ".csv")));
}

TEST_CASE_METHOD(LengthProject, "files without a type are read as their names show") {
  write("shards/a.jsonl", contents_of("a.jsonl"));
  const Lengths windows = lengths(from("jsonl", "a.jsonl"));
  CHECK(lengths({"data.train.files=shards"}) == windows);
  CHECK(lengths({"data.train.type=mix", R"(data.train.sources=[{files=["a.csv"]}])"}) == windows);
  CHECK(lengths(from("text", "a.jsonl")) != windows);
  CHECK(lengths({"data.train.files=a.jsonl", "run.defaults=1"}) != windows);
}

TEST_CASE_METHOD(LengthProject, "proteins in a table do not run together") {
  write("recipe.toml",
        "[model]\nnum_hidden_layers = 1\nhidden_size = 12\nintermediate_size = 12\n"
        "[tokenizer]\ntype = \"iupac\"\n[train]\nmax_duration = \"1ep\"\n"
        "[run]\ndir = \"run\"\n");
  CHECK(lengths(from("table", "a.csv")) == Lengths{152, 452, 22});
}

TEST_CASE_METHOD(LengthProject, "a row may have as many tokens as the model takes") {
  CHECK(lengths(from("chat", "chats.jsonl")) == Lengths{161, 200, 31});
  CHECK(lengths(from("table", "a.csv") + Strings{"model.type=classifier"}) ==
        Lengths{152, 200, 22});

  // The recipe that is saved with the run has the limit, and what follows from it.
  const Assembled built(from("chat", "chats.jsonl") +
                        Strings{"algorithms.seq_length_warmup.step=1"});
  CHECK(*built.recipe.resolved().find("data.train.max_length")->as<std::int64_t>() == 200);
  CHECK(*built.recipe.resolved()
             .find("algorithms")
             ->items.at(0)
             .find("max_length")
             ->as<std::int64_t>() == 200);
}

TEST_CASE_METHOD(LengthProject,
                 "in a mix, chats have the model's length beside windows of the usual one") {
  const Lengths all = lengths(mix);
  CHECK(Lengths(all.begin(), all.begin() + 3) == Lengths{161, 200, 31});
  CHECK(Lengths(all.end() - 5, all.end()) == Lengths{128, 128, 128, 128, 111});
  CHECK(lengths(mix + Strings{"data.train.max_length=160"}).back() == 143);
}

TEST_CASE_METHOD(LengthProject,
                 "a run that was begun with the first defaults keeps its 128 tokens") {
  const Strings former = {"run.defaults=1"};
  CHECK(lengths(former + from("chat", "chats.jsonl")) == Lengths{128, 128, 31});
  CHECK(lengths(former + from("table", "a.csv")) == Lengths{128, 128, 21});
  CHECK(lengths(former + from("fasta", "a.fasta")) == Lengths{128, 128, 21});
  CHECK(lengths(former + Strings{"data.train.type=mix",
                                 R"(data.train.sources=[{type="table", files=["a.csv"]}])"}) ==
        Lengths{128, 128, 21});
}

TEST_CASE_METHOD(LengthProject,
                 "the summary has the lengths, what is cut and learnt, and the repeats") {
  CHECK(
      summary(from("chat", "chats.jsonl")) ==
      "lengths: 31 to 200 tokens; the median is 161, and 95% have at most 200\n"
      "cut: chats.jsonl: 1 of 3 rows were truncated to 200 tokens, which loses 261 tokens (40.0%)\n"
      "learnt: 362 of 392 tokens (92.3%)\n");
  CHECK_THAT(summary(from("jsonl", "a.jsonl")),
             ContainsSubstring("cut: nothing\nlearnt: 618 of 623 tokens"));
  CHECK_THAT(summary(mix),
             ContainsSubstring("chats.jsonl: 75.0% of the samples, read 5.00 times an epoch") &&
                 ContainsSubstring("a.jsonl: 25.0% of the samples, read 1.00 times an epoch"));
}

}  // namespace tactus::test
