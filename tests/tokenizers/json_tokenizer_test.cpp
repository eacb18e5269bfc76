// The golden values come from tests/parity/make_pipeline_golden.py.
#include "tactus/tokenizers/json_tokenizer.h"

#include "core/json.h"
#include "support/jobs.h"

namespace tactus::test {
namespace {

using Ids = std::vector<TokenId>;

fs::path pipelines() { return source_folder() / "tests/parity/golden/pipelines"; }

nlohmann::json expected_of_pipelines() {
  return detail::read_json_object(pipelines().string() + ".json");
}

// The error of a golden tokenizer in which one value has been replaced.
std::string error_with(const std::string& pointer, const nlohmann::json& value) {
  nlohmann::json changed = detail::read_json_object(pipelines() / "roberta.json");
  changed[nlohmann::json::json_pointer(pointer)] = value;
  write("changed.json", changed.dump());
  return input_error_of([] { JsonTokenizer::load("changed.json").encode("a cat"); });
}

nlohmann::json split_by(const std::string& pattern) {
  return {{"type", "Split"},
          {"pattern", {{"Regex", pattern}}},
          {"behavior", "Isolated"},
          {"invert", false}};
}

}  // namespace

TEST_CASE("each kind of tokenizer.json gives Hugging Face's ids and decoded text") {
  const nlohmann::json golden = expected_of_pipelines();
  REQUIRE(golden["results"].size() == names_in(pipelines()).size());
  for (const auto& [name, results] : golden["results"].items()) {
    const JsonTokenizer tokenizer = JsonTokenizer::load(pipelines() / (name + ".json"));
    for (std::size_t i = 0; i < golden["texts"].size(); ++i) {
      const std::string text = golden["texts"][i];
      const Ids ids = results["ids"][i];
      CAPTURE(name, text);
      CHECK(tokenizer.encode(text) == ids);
      CHECK(tokenizer.decode(ids) == results["decoded"][i].get<std::string>());
    }
  }
}

TEST_CASE_METHOD(Workspace, "tokenize frames a text and a pair as Hugging Face does") {
  const nlohmann::json golden = expected_of_pipelines();
  write("rows.csv", "text,other\nthe cat,sat\n");
  for (const auto& [name, results] : golden["results"].items()) {
    for (const std::string key : {"single", "pair"}) {
      const Strings input =
          key == "single" ? Strings{"the cat"}
                          : Strings{"--input", "rows.csv", "--column", "text", "--column", "other"};
      const Outcome outcome =
          run_tactus(Strings{"tokenize", pipelines() / (name + ".json"), "--json"} + input);
      CAPTURE(name, key, outcome.err);
      const auto line = nlohmann::json::parse(outcome.out);
      CHECK(line["ids"] == results[key]["ids"]);
      CHECK(line["tokens"] == results[key]["tokens"]);
    }
  }
}

TEST_CASE_METHOD(Workspace, "a part of tokenizer.json that is not supported is refused by name") {
  CHECK_THAT(error_with("/normalizer", {{"type", "Nmt"}}),
             ContainsSubstring("changed.json: normalizer: type is \"Nmt\""));
  CHECK_THAT(error_with("/pre_tokenizer/type", "UnicodeScripts"),
             ContainsSubstring("UnicodeScripts"));
  CHECK_THAT(error_with("/decoder/type", "CTC"), ContainsSubstring("decoder: type is \"CTC\""));
  CHECK_THAT(error_with("/model/type", "WordLevel"), ContainsSubstring("WordLevel"));
  CHECK_THAT(error_with("/model/dropout", 0.1), ContainsSubstring("dropout"));
  CHECK_THAT(error_with("/model/merges/0", "no such"), ContainsSubstring("changed.json: model"));
  CHECK_THAT(error_with("/post_processor/cls/1", 99999), ContainsSubstring("no token's id"));
  CHECK_THAT(error_with("/pre_tokenizer", split_by("(a")), ContainsSubstring("is wrong"));
  CHECK_THAT(error_with("/pre_tokenizer", split_by("\\h+")), ContainsSubstring("uses \\h"));
}

TEST_CASE("a learnt BPE is the same each time, and gives any text back") {
  const JsonTokenizer tokenizer = JsonTokenizer::learn_bpe({small_corpus(500)}, 300);
  CHECK(tokenizer.size() == 300);
  CHECK(tokenizer.files() == JsonTokenizer::learn_bpe({small_corpus(500)}, 300).files());
  CHECK(tokenizer.encode(" the").size() == 1);
  const std::string text = "  Ünseen\t東京 👩‍👩‍👧\r\n";
  CHECK(tokenizer.decode(tokenizer.encode(text)) == text);
}

}  // namespace tactus::test
