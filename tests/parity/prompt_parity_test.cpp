// The golden values come from make_prompt_golden.py.
#include "core/json.h"
#include "support/tables.h"

namespace tactus::test {
namespace {

// A tiny Llama in "model", rows with lists of passages, and a recipe that hardly tunes it.
struct PromptedModel : Workspace {
  PromptedModel() {
    fs::copy(folder / "model", "model");
    std::string rows;
    for (const nlohmann::json& row : golden["rows"]) rows += row.dump() + "\n";
    write("rows.jsonl", rows);
    write("recipe.toml", R"(run = {dir = "run", device = "cpu"}
model = {type = "embedder", from = "./model"}
data.train = {type = "jsonl", files = ["rows.jsonl"], field = ["query", "pos", "neg"], max_length = 40}
data.eval.files = ["rows.jsonl"]
train = {max_duration = "1ba", batch_size = 7}
optimizer.lr = 1e-9
)");
  }

  const nlohmann::json& declare(const std::string& name) const {
    const nlohmann::json& each = golden["cases"].at(name);
    for (const auto& [file, contents] : each["files"].items()) {
      write(fs::path("model") / file, contents.get<std::string>());
    }
    return each;
  }

  void check_vectors(const Strings& arguments, const nlohmann::json& expected) const {
    const auto rows = predicted(arguments + golden["texts"].get<Strings>());
    for (std::size_t row = 0; row < expected.size(); ++row) {
      REQUIRE(rows.at(row)["embedding"].size() == expected[row].size());
      for (std::size_t i = 0; i < expected[row].size(); ++i) {
        CHECK_THAT(rows[row]["embedding"][i].get<double>(),
                   WithinAbs(expected[row][i].get<double>(), 1e-5));
      }
    }
  }

  static void check_ranking(const nlohmann::json& actual, const nlohmann::json& expected) {
    for (const auto& [name, value] : expected.items()) {
      CAPTURE(name);
      CHECK_THAT(actual.at(name).get<double>(), WithinAbs(value.get<double>(), 1e-6));
    }
  }

  fs::path folder = source_folder() / "tests/parity/golden/prompts";
  nlohmann::json golden = detail::read_json_object(folder / "expected.json");
};

}  // namespace

TEST_CASE_METHOD(PromptedModel,
                 "an embedder and what is tuned from it agree with sentence-transformers") {
  const std::string name = GENERATE("no modules", "no modules, and a chat template", "prompts, dot",
                                    "prompts left out of the pooling, euclidean",
                                    "lower case in an older file, fewer numbers, manhattan",
                                    "flat messages", "messages in parts");
  CAPTURE(name);
  const nlohmann::json& expected = declare(name);
  check_vectors({"./model", "--embeddings"}, expected["vectors"]);

  train({name.starts_with("no modules") ? "data.train.max_length=40" : "data.train.max_length="});
  check_ranking(metrics_of("run", "eval").back(), expected["ranking"]);
  REQUIRE(run_tactus({"convert", "run", "tuned"}).status == 0);
  check_vectors({"./tuned", "--prompt=query"}, expected["queries"]);
  check_ranking(json_lines_of("eval", {"./tuned", "--input=rows.jsonl"}).back(),
                expected["ranking"]);
}

TEST_CASE_METHOD(PromptedModel, "a recipe's prompts and similarity replace the declared ones") {
  const nlohmann::json& expected = declare("prompts, dot");
  write("model/config_sentence_transformers.json", R"({"prompts": {"query": "Old: "}})");
  train(
      {"model.query_prompt=\"Ask: \"", "model.document_prompt=\"See: \"", "model.similarity=dot"});
  check_ranking(metrics_of("run", "eval").back(), expected["ranking"]);
  CHECK(detail::read_json_object("run/checkpoints/latest/config_sentence_transformers.json") ==
        nlohmann::json{{"prompts", {{"query", "Ask: "}, {"document", "See: "}}},
                       {"similarity_fn_name", "dot"}});
  CHECK_THAT(run_tactus({"predict", "run", "--prompt=querry", "oak"}).err,
             ContainsSubstring(R"(did you mean "query"?)"));

  write("recipe.toml", contents_of("recipe.toml") +
                           R"(algorithms = [{type = "distillation", teacher = "./run"}])");
  CHECK_THAT(run_tactus(train_arguments({"run.dir=student"})).err,
             ContainsSubstring(R"(set model.query_prompt = "Ask: ")"));
}

TEST_CASE_METHOD(PromptedModel, "an unknown setting of sentence-transformers is refused by name") {
  declare("flat messages");
  const auto [file, change, named] = GENERATE(table<std::string, std::string, std::string>({
      {"1_Pooling/config.json", R"({"pooling_mode_median": true})", "pooling_mode_median"},
      {"sentence_bert_config.json", R"({"strip_urls": true})", "strip_urls"},
      {"sentence_bert_config.json", R"({"modality_config": {"message": {"method": "encode"}}})",
       "method is"},
      {"config_sentence_transformers.json", R"({"similarity_fn_name": "maxsim"})", "maxsim"},
      {"config_sentence_transformers.json", R"({"default_prompt_name": "x"})",
       "default_prompt_name"},
  }));
  nlohmann::json settings = detail::read_json_object("model/" + file);
  settings.merge_patch(nlohmann::json::parse(change));
  write("model/" + file, settings.dump());
  const Outcome outcome = run_tactus({"predict", "./model", "--embeddings", "oak"});
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(file) && ContainsSubstring(named));
}

TEST_CASE_METHOD(PromptedModel, "passages in lists teach what they do in rows and columns") {
  const Strings learning = {"optimizer.lr=0.01", "train.max_duration=2ba", "train.shuffle=false"};
  write("rows.jsonl", R"({"query": "oak", "pos": ["tall tree", "wood"], "neg": ["fish", "old boot"]}
{"query": "rain", "pos": "grey sky", "neg": ["nail", "ink"]})");
  train(learning);
  write("lists.csv", R"(query,pos,neg
oak,"['tall tree', 'wood']","['fish', 'old boot']"
rain,grey sky,"['nail', 'ink']"
)");
  write("flat.csv",
        "query,pos,a,b\noak,tall tree,fish,old boot\noak,wood,fish,old boot\n"
        "rain,grey sky,nail,ink\n");
  for (const auto& [name, columns] :
       {std::pair<std::string, std::string>("lists", "[query, pos, neg]"),
        {"flat", "[query, pos, a, b]"}}) {
    train(learning + Strings{"run.dir=" + name, "data.train.type=table",
                             "data.train.field=", "data.train.max_length=40",
                             "data.train.text=" + columns, "data.train.files=" + name + ".csv",
                             "data.eval.files=" + name + ".csv"});
    CHECK(contents_of(name + "/checkpoints/latest/model.safetensors") ==
          contents_of("run/checkpoints/latest/model.safetensors"));
  }
}

TEST_CASE_METHOD(PromptedModel, "rows with unequally many negatives suit any microbatch size") {
  const Strings learning = {"optimizer.lr=0.01", "train.max_duration=3ba"};
  train(learning);
  train(learning + Strings{"run.dir=split", "train.microbatch_size=2"});
  const nlohmann::json whole = metrics_of("run", "train").front();
  CHECK_THAT(whole["loss"].get<double>(), WithinRel(golden["loss"].get<double>(), 1e-5));
  CHECK_THAT(metrics_of("split", "eval").back()["loss"].get<double>(),
             WithinRel(metrics_of("run", "eval").back()["loss"].get<double>(), 1e-4));
}

TEST_CASE_METHOD(PromptedModel, "a list of passages is refused where one text is taken") {
  CHECK_THAT(
      run_tactus({"predict", "./model", "--embeddings", "--input=rows.jsonl", "--column=pos"}).err,
      ContainsSubstring("rows.jsonl:1: it has a list of 2 texts"));
  const Strings reranker = {"model.type=classifier", "data.train.field=[query, pos]",
                            "data.train.label=query"};
  CHECK_THAT(run_tactus(train_arguments(reranker)).err,
             ContainsSubstring("rows.jsonl:1: it has a list of 2 texts"));
  train(reranker + Strings{"data.train.lists=words"});
}

}  // namespace tactus::test
