#include <cstdlib>

#include "core/json.h"
#include "support/tables.h"

namespace tactus::test {
namespace {

struct ForeignModel : Workspace {
  static void copy(const std::string& golden) {
    fs::copy(source_folder() / "tests/parity/golden" / golden, "model");
  }
  static void change(const std::string& file, const std::string& patch) {
    const fs::path path = fs::path("model") / file;
    nlohmann::json settings =
        fs::exists(path) ? detail::read_json_object(path) : nlohmann::json::object();
    settings.merge_patch(nlohmann::json::parse(patch));
    write(path, settings.dump());
  }
  static Outcome embed() { return run_tactus({"predict", "./model", "--embeddings", "w5 w6"}); }
};

}  // namespace

TEST_CASE_METHOD(ForeignModel, "a key of a model's files that may change its results is refused") {
  const auto [model, file, patch,
              named] = GENERATE(table<std::string, std::string, std::string, std::string>({
      {"bert", "config.json", R"({"pre_norm": true})", "pre_norm"},
      {"gpt2", "config.json", R"({"is_causal": false})", "is_causal is false"},
      {"llama", "config.json", R"({"sliding_window": 4})", "sliding_window"},
      {"llama", "config.json", R"({"rope_interleaved": true})", "rope_interleaved"},
      {"qwen2", "config.json", R"({"rope_parameters": {"mrope_section": [1]}})", "mrope_section"},
      {"modernbert", "config.json", R"({"rope_parameters": {"rope_type": "yarn"}})", "rope_type"},
      {"bert", "tokenizer_config.json", R"({"normalization": true})", "normalization"},
      {"bert", "tokenizer_config.json", R"({"tokenizer_class": "PhobertTokenizer"})", "Phobert"},
      {"prompts/model", "tokenizer_config.json", R"({"image_token": "<img>"})", "image_token"},
      {"prompts/model", "tokenizer.json", R"({"pre_tokenizer": {"fold": true}})", "fold"},
  }));
  copy(model);
  change(file, patch);
  const Outcome outcome = embed();
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(file) && ContainsSubstring(named));
}

TEST_CASE_METHOD(ForeignModel, "the keys that published models have change no result") {
  const auto [model, file, patch] = GENERATE(table<std::string, std::string, std::string>({
      {"bert", "config.json",
       R"({"directionality": "bidi", "pooler_fc_size": 768, "_num_labels": 9, "output_past": true,
           "finetuning_task": "ner", "unheard_of": null})"},
      {"gpt2", "config.json",
       R"({"n_ctx": 1024, "task_specific_params": {"text-generation": {}}})"},
      {"llama", "config.json",
       R"({"is_llama_config": true, "rope_interleaved": false, "transformers.js_config": {}})"},
      {"qwen2", "config.json", R"({"sliding_window": 2, "use_mrope": false})"},
      {"modernbert", "config.json",
       R"({"layer_norm_eps": 1, "position_embedding_type": "absolute", "reference_compile": true})"},
      {"prompts/model", "tokenizer_config.json",
       R"({"errors": "replace", "add_bos_token": false, "legacy": true, "image_token": "<S>"})"},
  }));
  copy(model);
  const Outcome before = embed();
  REQUIRE(before.status == 0);
  change(file, patch);
  CHECK(embed().out == before.out);
}

TEST_CASE_METHOD(ForeignModel, "a size under its usual name counts for the family's own") {
  copy("gpt2");
  change("config.json", R"({"n_head": 1})");
  const Outcome expected = embed();
  REQUIRE(expected.status == 0);
  change("config.json", R"({"n_head": 2, "num_attention_heads": 1})");
  CHECK(embed().out == expected.out);
}

TEST_CASE_METHOD(ForeignModel,
                 "a user can vouch for unknown keys, and a checkpoint needs no more") {
  copy("prompts/model");
  change("config.json", R"({"team": "search"})");
  change("tokenizer_config.json", R"({"ticket": 7})");
  CHECK_THAT(embed().err, ContainsSubstring("TACTUS_IGNORE_KEYS"));
  write("rows.txt", "some text to learn\n");
  write("recipe.toml", R"(run = {dir = "run", device = "cpu"}
model = {type = "causal_lm", from = "./model"}
data.train = {files = ["rows.txt"], max_length = 8}
train.max_duration = "1ba"
)");
  setenv("TACTUS_IGNORE_KEYS", "team,ticket", 1);
  const Outcome trained = run_tactus(train_arguments());
  unsetenv("TACTUS_IGNORE_KEYS");
  CHECK(trained.status == 0);
  CHECK(predicted({"run", "--embeddings", "text"}).size() == 1);
}

}  // namespace tactus::test
