#include "support/recipes.h"

#include <format>

#include "core/strings.h"
#include "support/jobs.h"
#include "tasks/tagger/entities.h"
#include "text/tokenizers/bpe_training.h"

namespace tactus::test {
namespace {

struct TaggerProject : Workspace {
  TaggerProject() {
    write("recipe.toml", R"([run]
dir = "run"
device = "cpu"

[model]
type = "tagger"
num_hidden_layers = 1
hidden_size = 32
num_attention_heads = 2
intermediate_size = 32
max_position_embeddings = 8

[data.train]
type = "conll"
files = ["train.conll"]

[train]
max_duration = "60ba"
batch_size = 4

[optimizer]
lr = 1e-2
)");
  }
};

}  // namespace

TEST_CASE("every usual scheme of tags gives the same entities") {
  const std::string written = GENERATE(
      "O B-LOC I-LOC I-LOC O B-PER", "O B-LOC M-LOC E-LOC O S-PER", "O B-LOC M-LOC E-LOC O W-PER",
      "O B-LOC I-LOC L-LOC O U-PER", "O B_LOC I_LOC I_LOC O B_PER", "o b-LOC i-LOC i-LOC o b-PER",
      "O LOC-B LOC-I LOC-I O PER-B", "- LOC_B LOC_I LOC_I - PER_B", "O LOC LOC LOC O PER");
  const Strings tags = detail::split_at_spaces(written);
  CAPTURE(written);
  CHECK(tasks::entity_types(tags) == Strings{"LOC", "PER"});
  CHECK((tasks::entities_in(tags) == std::vector<tasks::Entity>{{"LOC", 1, 4}, {"PER", 5, 6}}));
}

TEST_CASE("bare letters are tags of entities only where they make a scheme") {
  const Strings segmented = {"B", "M", "E", "S", "B", "E"};
  CHECK(tasks::entity_types(segmented).size() == 1);
  CHECK((tasks::entities_in(segmented) ==
         std::vector<tasks::Entity>{{"_", 0, 3}, {"_", 3, 4}, {"_", 4, 6}}));
  for (const char* const other : {"B E", "I M O", "B E G H I S T", "NOUN VERB X", "O N V", "0 1"}) {
    CAPTURE(other);
    CHECK(tasks::entity_types(detail::split_at_spaces(other)).empty());
  }
}

TEST_CASE_METHOD(TaggerProject,
                 "a tagger is scored on every word of a sentence that it must split") {
  // The second entity comes after the model's positions, on a word that training has as O.
  const std::string filler = "we O\nwe O\nwe O\nwe O\n";
  write("train.conll", "oslo B-LOC\nbay O\n" + filler + "\nwe O\noslo B-LOC\n" + filler + "\n" +
                           filler + "bay O\n\nbay O\n" + filler);
  write("eval.conll", "oslo B-LOC\n" + filler + filler + "bay B-LOC\n");
  train({"data.eval.files=eval.conll", GENERATE("run.seed=1", "data.train.too_long=truncate")});
  CHECK(metrics_of("run", "eval").back()["entity_recall"] == 0.5);
  const Outcome scored = run_tactus({"eval", "run", "--input", "eval.conll", "--json"});
  CHECK(nlohmann::json::parse(scored.out)["entity_recall"] == 0.5);
}

TEST_CASE_METHOD(TaggerProject, "a table with a word in each row is refused") {
  std::string table = "text,label\n";
  for (int i = 0; i < 15; ++i) table += "to,O\nOslo,B-LOC\n";
  write("words.csv", table);
  CHECK_THAT(
      input_error_of([] { Assembled({"data.train.type=table", "data.train.files=words.csv"}); }),
      ContainsSubstring("words.csv:2: 30 of 30 rows have one word"));
}

TEST_CASE_METHOD(TaggerProject, "a decoder's tagger sees the word that it labels") {
  write("train.conll",
        "to O\nOslo B-LOC\n\nto O\nIda B-PER\n\nto O\nOslo B-LOC\n\nto O\nIda B-PER\n");
  const Strings decoder = {"model.family=llama", "model.max_position_embeddings=16",
                           "tokenizer.type=bpe"};
  CHECK(Assembled(decoder).setup.model->tokenizer()->encode_word("Oslo").size() == 1);

  // With no room for merges, each word begins with a token that is only its space.
  train(decoder + Strings{std::format("tokenizer.vocab_size={}", detail::kSmallestBpeVocabulary)});
  REQUIRE(run_tactus({"convert", "run", "folder"}).status == 0);
  CHECK(run_tactus({"predict", "folder", "to Oslo", "to Ida"}).out ==
        "to/O Oslo/B-LOC\nto/O Ida/B-PER\n");
}

}  // namespace tactus::test
