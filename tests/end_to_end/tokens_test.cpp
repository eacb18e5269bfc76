#include <cstring>

#include "core/json.h"
#include "support/tables.h"
#include "text/tokenizers/bpe_training.h"

namespace tactus::test {
namespace {

using nlohmann::json;

// The bytes of a tensor in a safetensors file, and where they begin.
std::pair<std::string, std::size_t> stored_tensor(const fs::path& file, const std::string& name) {
  const std::string bytes = contents_of(file);
  std::uint64_t size = 0;
  std::memcpy(&size, bytes.data(), sizeof(size));
  const std::vector<std::size_t> ends =
      json::parse(bytes.substr(sizeof(size), size)).at(name).at("data_offsets");
  const std::size_t start = sizeof(size) + size + ends[0];
  return {bytes.substr(start, ends[1] - ends[0]), start};
}

/// A recipe that tunes `base` on three chats. That is an untrained Llama with a token for each
/// byte,
/// <|endoftext|>, and the reserved <|open|> and <|shut|>.
struct BaseModelProject : Project {
  static constexpr int kEnd = 0, kOpen = 257, kShut = 258, kTokens = 259;
  static constexpr std::size_t kRowBytes = 32 * sizeof(float);
  static constexpr const char* kWords = "model.embed_tokens.weight";

  BaseModelProject() {
    constexpr auto kStyle = detail::BpeStyle::Gpt2;
    const detail::ModelDescription bytes =
        detail::describe_learnt_bpe(detail::train_bpe({"a"}, 300, kStyle), kStyle);
    for (const auto& [name, file] : bytes.files()) write("bytes/" + name, file.contents);
    write("text.txt", "salt and sand\n");
    write("chats.jsonl", R"({"prompt": "sky", "completion": "blue"}
{"prompt": "grass", "completion": "green"}
{"prompt": "coal", "completion": "black"}
)");
    write("marked.jinja",
          "{% for m in messages %}<|open|>{{ m.role[0] }}:{{ m.content }}<|shut|>{% endfor %}"
          "{% if add_generation_prompt %}<|open|>a:{% endif %}");
    write("recipe.toml", R"(run = {dir = "run", device = "cpu"}
model = {type = "causal_lm", from = "./base"}
data.train = {type = "chat", files = ["chats.jsonl"], held_out = 0}
train = {max_duration = "80ba", batch_size = 3}
optimizer.lr = 1e-2
)");
  }

  static void make_base(bool is_tied = true) {
    train({"run.dir=pretraining", "train.max_duration=1ba", "optimizer.lr=0",
           "model={type='causal_lm', family='llama', num_hidden_layers=1, hidden_size=32}",
           "model.num_attention_heads=2", "model.intermediate_size=32",
           "model.max_position_embeddings=96", "model.initializer_range=0.2",
           std::string("model.tie_word_embeddings=") + (is_tied ? "true" : "false"),
           "tokenizer={type='huggingface', vocab='bytes/tokenizer.json'}",
           "tokenizer.added_tokens=['<|open|>', '<|shut|>']",
           "data.train={files='text.txt', held_out=0, max_length=8}"});
    REQUIRE(run_tactus({"convert", "pretraining", "base"}).status == 0);
  }

  static void change(const fs::path& file, const json& changes) {
    json config = detail::read_json_object(file);
    config.update(changes);
    write(file, config.dump());
  }

  static json saved(const std::string& file) {
    return detail::read_json_object("run/checkpoints/latest/" + file);
  }

  static void check_stops(const std::string& model, int stop) {
    const json answer = json_lines_of("generate", {model, "--chat", "sky"}).at(0);
    CHECK(answer["text"] == "blue");
    CHECK(answer["ending"] == "stop_token");
    CHECK(answer["ids"].back() == stop);
  }
};

}  // namespace

TEST_CASE_METHOD(BaseModelProject, "the token that closes a turn stops a tuned base model") {
  make_base();
  train({"tokenizer.template=marked.jinja"});
  check_stops("run", kShut);
  CHECK(saved("generation_config.json")["eos_token_id"] == json{kEnd, kShut});
  CHECK(saved("config.json")["vocab_size"] == kTokens);

  fs::copy("run/checkpoints/latest/chat_template.jinja", "base");
  REQUIRE(run_tactus({"convert", "base", "converted"}).status == 0);
  CHECK(detail::read_json_object("converted/generation_config.json")["eos_token_id"] ==
        json{kEnd, kShut});
}

TEST_CASE_METHOD(BaseModelProject, "LoRA trains the markers that it adds for a template") {
  const bool is_tied = GENERATE(true, false);
  make_base(is_tied);
  const Strings lora = {"tokenizer.template=chatml", "algorithms.lora.rank=16"};
  train(lora);
  const json added = {kTokens, kTokens + 1};
  json rows = {{"embed_tokens", added}};
  if (!is_tied) rows["lm_head"] = added;
  CHECK(saved("adapter_config.json")["trainable_token_indices"] == rows);
  CHECK(saved("generation_config.json")["eos_token_id"] == json{kEnd, kTokens + 1});
  check_stops("run", kTokens + 1);

  REQUIRE(run_tactus({"convert", "run", "merged"}).status == 0);
  check_stops("merged", kTokens + 1);
  CHECK(stored_tensor("merged/model.safetensors", kWords).first.substr(0, kTokens * kRowBytes) ==
        stored_tensor("base/model.safetensors", kWords).first);
  CHECK_THAT(train(lora + Strings{"train.max_duration=81ba"}).err, ContainsSubstring("Resuming"));
}

TEST_CASE_METHOD(BaseModelProject, "LoRA trains the markers that the base has never learnt") {
  make_base();
  const auto rows_with = [](const Strings& assignments) {
    fs::remove_all("run");
    train(Strings{"algorithms.lora={}", "train.max_duration=1ba"} + assignments);
    return saved("adapter_config.json")["trainable_token_indices"]["embed_tokens"];
  };
  SECTION("since its files do not use them") {
    const Strings marked = {"tokenizer.template=marked.jinja"};
    CHECK(rows_with(marked) == json{kOpen, kShut});
    CHECK(rows_with(marked + Strings{"algorithms.lora.tokens=<|shut|>"}) == json{kShut});
  }
  SECTION("since they have another token's row") {
    fs::copy("marked.jinja", "base/chat_template.jinja");
    CHECK(rows_with({}).is_null());
    std::string weights = contents_of("base/model.safetensors");
    const auto [words, start] = stored_tensor("base/model.safetensors", kWords);
    weights.replace(start + (kShut * kRowBytes), kRowBytes, words, 0, kRowBytes);
    write("base/model.safetensors", weights);
    CHECK(rows_with({}) == json{kShut});
  }
}

TEST_CASE_METHOD(BaseModelProject, "tokens' rows train alike however a LoRA run is divided") {
  make_base(/*is_tied=*/false);
  const Strings lora = {"tokenizer.template=chatml", "algorithms.lora={}",
                        "train.max_duration=4ba"};
  train(lora + Strings{"run.dir=alone"});
  train_on(2,
           lora + Strings{GENERATE("distributed.tensor_parallel=2", "distributed.zero_stage=3")});
  check_same_metrics("run", "alone");
}

TEST_CASE_METHOD(BaseModelProject, "added tokens keep the old rows, and one can be the end token") {
  make_base();
  const Strings adding = {"tokenizer.template=marked.jinja", "tokenizer.added_tokens=['<think>']",
                          "tokenizer.eos_token=<done>", "optimizer.lr=0", "train.max_duration=1ba"};
  train(adding);
  CHECK(json_lines_of("tokenize", {"run", "<think><done>"}).at(0)["ids"] ==
        json{kTokens, kTokens + 1});
  const std::string rows = stored_tensor("run/checkpoints/latest/model.safetensors", kWords).first;
  CHECK(rows.size() == (kTokens + 2) * kRowBytes);
  CHECK(rows.starts_with(stored_tensor("base/model.safetensors", kWords).first));
  CHECK(saved("tokenizer_config.json")["eos_token"] == "<done>");
  CHECK(saved("config.json")["eos_token_id"] == kTokens + 1);

  fs::remove_all("base");
  CHECK_THAT(train(adding + Strings{"train.max_duration=2ba"}).err, ContainsSubstring("Resuming"));
}

TEST_CASE_METHOD(BaseModelProject, "a tuned decoder keeps its base's ids, length and settings") {
  make_base();
  change("base/config.json", {{"bos_token_id", kOpen}, {"eos_token_id", {kEnd, kShut}}});
  change("base/tokenizer_config.json", {{"pad_token", "<|endoftext|>"}, {"model_max_length", 90}});
  change("base/generation_config.json", {{"num_beams", 2}, {"max_new_tokens", 3}});
  train({"data.train={files='text.txt', held_out=0, max_length=8}", "train.max_duration=1ba"});
  const json config = saved("config.json");
  CHECK(config["bos_token_id"] == kOpen);
  CHECK(config["eos_token_id"] == json{kEnd, kShut});
  CHECK(config["pad_token_id"].is_null());
  CHECK(saved("tokenizer_config.json")["model_max_length"] == 90);
  CHECK(saved("generation_config.json")["max_new_tokens"] == 3);
  CHECK_THAT(run_tactus({"generate", "run", "salt"}).err, ContainsSubstring("num_beams is 2"));
  CHECK(run_tactus({"generate", "run", "salt", "--no-generation-config"}).status == 0);
}

TEST_CASE_METHOD(BaseModelProject, "a decoder's classifier is saved with a token to pad with") {
  make_base();
  write("rows.csv", "text,label\nsalt,a\nsand,b\n");
  train({"model.type=classifier", "data.train={type='table', files='rows.csv', held_out=0}",
         "train.max_duration=1ba"});
  CHECK(saved("config.json")["pad_token_id"] == kEnd);
  CHECK(saved("tokenizer_config.json")["pad_token"] == "<|endoftext|>");
  // transformers could not tell this token from padding.
  const std::vector<json> answers = predicted({"run", "salt", "salt<|endoftext|>"});
  CHECK_THAT(answers.at(1)["probabilities"]["a"].get<double>(),
             WithinAbs(answers.at(0)["probabilities"]["a"].get<double>(), 1e-5));
}

TEST_CASE_METHOD(TableProject, "a vocabulary that is not the model's is refused") {
  const std::string special = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n";
  write("vocab.txt", special + "[unused0]\ngood\nbad\n");
  train({"run.dir=base"});
  const Strings from = {GENERATE("model.from=base", "load={from='base', weights_only=true}"),
                        "tokenizer.vocab=other.txt"};
  write("other.txt", special + "[unused0]\nbad\ngood\n");
  const Outcome refused = check(from);
  CHECK(refused.status == 2);
  CHECK_THAT(refused.err,
             ContainsSubstring("other.txt is not the model's: its token 6 is \"bad\""));
  CHECK(run_tactus({"convert", "base", "out", "--vocab", "other.txt"}).status == 2);
  write("other.txt", special + "film\ngood\nbad\n");
  CHECK(check({"model.from=base", "tokenizer.vocab=other.txt"}).status == 0);
}

TEST_CASE_METHOD(TableProject, "words can be added to a pretrained encoder") {
  train({"run.dir=base"});
  train({"model.from=base", "tokenizer.added_tokens=['superb', '<|e1|>']", "optimizer.lr=0",
         GENERATE("algorithms.lora={}", "algorithms=[]")});
  CHECK(json_lines_of("tokenize", {"run", "Superb <|e1|>film"}).at(0)["ids"] ==
        json{2, 12, 13, 8, 3});
  CHECK(predicted({"run", "good film"}) == predicted({"base", "good film"}));
}

}  // namespace tactus::test
