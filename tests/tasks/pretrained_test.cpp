#include "core/json.h"
#include "support/foreign.h"
#include "support/libraries.h"
#include "support/recipes.h"

namespace tactus::test {
namespace {

// A Project whose model is the copy `reference`.
struct PretrainedProject : Project {
  PretrainedProject() {
    copy_of("reference");
    write("train.txt", "a b c\nd e f g\nh i\n");
    write("recipe.toml", R"(run.dir = "run"
model.from = "reference"
data.train = {files = ["train.txt"], max_length = 9, layout = "lines"}
train.max_duration = "2ba"
)");
  }

  static TensorMap loaded(const Strings& settings = {}) { return Assembled(settings).weights(); }
  static std::string error_with(const Strings& settings = {}) {
    return input_error_of([&] { loaded(settings); });
  }
  static void store_without(const std::string& name) {
    TensorMap weights = reference_weights();
    weights.erase(name);
    write_safetensors("reference/model.safetensors", weights);
  }
};

Outcome convert(const fs::path& source, const Strings& flags = {}) {
  Strings arguments = {"convert", source, "out"};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  return run_tactus(arguments);
}

nlohmann::json written_config() { return detail::read_json_object("out/config.json"); }

}  // namespace

TEST_CASE_METHOD(PretrainedProject, "model.from takes each format, with its config and tokenizer") {
  needs_zip();
  const auto [source, expected] =
      GENERATE(table<fs::path, fs::path>({{"tensorflow", "reference"},
                                          {"sharded", "sharded"},
                                          {"composer/rank0.pt", "composer/rank0.pt"}}));
  write("train.txt", "a b\nb c\n\nc a\nb a\n");
  const Assembled built({"model.type=bert_pretraining", "model.from=" + foreign(source).string()});
  CHECK(identical(built.weights(), cast(weights_of(foreign(expected)), at::kFloat)));
  // Only the tokenizer.json of the shards says that it is cased.
  CHECK(built.setup.model->tokenizer()->encode("A b")[0] == (source == "sharded" ? 1 : 5));
}

TEST_CASE_METHOD(PretrainedProject,
                 "new and unused weights are named, and a smaller model keeps the first layers") {
  TensorMap weights;
  const std::string log = log_of([&] { weights = loaded({"model.num_hidden_layers=1"}); });
  CHECK_THAT(log, ContainsSubstring("Unused in") && ContainsSubstring("bert.encoder.layer.1."));
  CHECK(identical(under(weights, "bert.encoder."), [] {
    TensorMap first = under(reference_weights(), "bert.encoder.");
    std::erase_if(first, [](const auto& entry) { return entry.first.starts_with("layer.1"); });
    return first;
  }()));

  store_without("cls.predictions.bias");
  CHECK_THAT(log_of([] { loaded(); }),
             ContainsSubstring("newly initialised: cls.predictions.bias"));
  CHECK_THAT(run_tactus({"predict", "reference", "a [MASK]"}).err,
             ContainsSubstring("has not been trained for this task"));
}

TEST_CASE_METHOD(PretrainedProject,
                 "a missing encoder weight is an error unless strictness is off") {
  constexpr const char* kName = "bert.encoder.layer.1.output.dense.bias";
  store_without(kName);
  CHECK_THAT(error_with(), ContainsSubstring(std::string("missing: ") + kName));
  CHECK(loaded({"model.strict=false"}).at(kName).count_nonzero().item<int>() == 0);
  CHECK(convert("reference").status == 2);
  CHECK_FALSE(fs::exists("out"));
}

TEST_CASE_METHOD(PretrainedProject, "weights = false takes only the config and the tokenizer") {
  fs::remove("reference/model.safetensors");
  const TensorMap weights = loaded({"model.weights=false"});
  CHECK(weights.at("bert.embeddings.word_embeddings.weight").sizes() == at::IntArrayRef{19, 6});
  CHECK_THAT(error_with(), ContainsSubstring("it holds no weights"));
}

TEST_CASE_METHOD(PretrainedProject, "what Tactus cannot honour is refused by name") {
  const auto [file, key, value] = GENERATE(table<std::string, std::string, nlohmann::json>({
      {"config.json", "model_type", "deberta-v2"},
      {"config.json", "hidden_act", "gelu_new"},
      {"config.json", "position_embedding_type", "relative_key"},
      {"config.json", "is_decoder", true},
      {"config.json", "quantization_config", {{"load_in_8bit", true}}},
      {"config.json", "tie_word_embeddings", false},
      {"tokenizer_config.json", "truncation_side", "left"},
      {"tokenizer_config.json", "split_special_tokens", true},
      {"special_tokens_map.json", "cls_token", "<s>"},
  }));
  const fs::path path = "reference" / fs::path(file);
  nlohmann::json stored = fs::exists(path) ? detail::read_json_object(path) : nlohmann::json();
  stored[key] = value;
  write(path, stored.dump());
  CHECK_THAT(error_with(), ContainsSubstring(std::format("{}: {} is {}", file, key, value.dump())));
}

TEST_CASE_METHOD(PretrainedProject,
                 "a decoder that is not tied is refused where it would be used") {
  TensorMap weights = reference_weights();
  weights["cls.predictions.decoder.weight"] =
      weights.at("bert.embeddings.word_embeddings.weight") + 1;
  write_safetensors("reference/model.safetensors", weights);
  CHECK_THAT(error_with(), ContainsSubstring("cls.predictions.decoder.weight differ"));
  CHECK(convert("reference", {"--encoder-only"}).status == 0);
}

TEST_CASE_METHOD(PretrainedProject, "a TensorFlow checkpoint must have its config's layers") {
  replace_in(copy_of("tensorflow") / "bert_config.json", R"(layers": 2)", R"(layers": 1)");
  CHECK_THAT(error_with({"model.from=tensorflow"}), ContainsSubstring("has 2 layers, and"));
}

TEST_CASE_METHOD(PretrainedProject,
                 "weights alone need their sizes and vocabulary from the recipe") {
  const std::string from = "model.from=" + foreign("torch/legacy.bin").string();
  CHECK_THAT(error_with({from}), ContainsSubstring("no config.json"));
  Strings settings = {from,
                      "model.hidden_size=6",
                      "model.num_attention_heads=2",
                      "model.num_hidden_layers=2",
                      "model.intermediate_size=7",
                      "model.max_position_embeddings=9"};
  CHECK_THAT(error_with(settings), ContainsSubstring("without their tokenizer"));
  settings.emplace_back("tokenizer.vocab=reference/vocab.txt");
  CHECK(identical(loaded(settings), loaded()));
}

TEST_CASE_METHOD(PretrainedProject, "convert writes a whole folder, cast or cut down as asked") {
  SECTION("as it is") {
    REQUIRE(convert(foreign("tensorflow")).status == 0);
    CHECK(identical(read_safetensors("out/model.safetensors"), reference_weights()));
    CHECK(written_config()["architectures"][0] == "BertForPreTraining");
    CHECK(written_config()["model_type"] == "bert");
    CHECK(detail::read_json_object("out/tokenizer_config.json")["do_lower_case"] == true);
    const auto before = tree_of("out");
    CHECK_THAT(convert("reference").err, ContainsSubstring("out exists already"));
    CHECK(tree_of("out") == before);
  }
  SECTION("the encoder in bf16, where an earlier attempt was killed") {
    write("out/.tactus-partial-1/model.safetensors", "half");
    REQUIRE(convert("reference", {"--encoder-only", "--dtype", "bf16"}).status == 0);
    const TensorMap written = read_safetensors("out/model.safetensors");
    CHECK(identical(written, cast(under(reference_weights(), "bert."), at::kBFloat16)));
    CHECK(written_config()["architectures"][0] == "BertModel");
    CHECK(written_config()["dtype"] == "bfloat16");
    CHECK(names_in("out") ==
          Strings{"config.json", "model.safetensors", "tokenizer_config.json", "vocab.txt"});
  }
  SECTION("weights without a config") {
    CHECK_THAT(convert(foreign("torch/legacy.bin")).err, ContainsSubstring("--config"));
    CHECK(convert(foreign("torch/legacy.bin"),
                  {"--config", "reference/config.json", "--vocab", "reference/vocab.txt"})
              .status == 0);
    CHECK(identical(loaded({"model.from=out"}), loaded()));
  }
  SECTION("a run folder") {
    train();
    REQUIRE(convert("run").status == 0);
    CHECK(written_config()["architectures"][0] == "BertForMaskedLM");
    CHECK(contents_of("out/model.safetensors") ==
          contents_of("run/checkpoints/latest/model.safetensors"));
  }
  SECTION("values beyond fp16") {
    write_safetensors("big.safetensors", {{"a", at::full({1}, 1e6)}});
    CHECK_THAT(convert("big.safetensors", {"--dtype", "fp16"}).err,
               ContainsSubstring("too large for fp16"));
  }
}

TEST_CASE_METHOD(Workspace, "a real ZeRO 3 checkpoint of another model becomes plain safetensors") {
  needs_zip();
  const fs::path source = shared_data("deepspeed-zero3");
  REQUIRE(convert(source).status == 0);
  CHECK(names_in("out") == Strings{"model.safetensors"});
  std::multiset<std::int64_t> sizes;
  for (const auto& [name, tensor] : read_safetensors("out/model.safetensors")) {
    sizes.insert(tensor.numel());
  }
  CHECK(sizes == std::multiset<std::int64_t>{784 * 256, 256, 256 * 64, 64, 64 * 10, 10});
}

TEST_CASE_METHOD(PretrainedProject, "convert refuses a vocabulary of another size") {
  const std::string tokens = contents_of("reference/vocab.txt");
  write("other.txt",
        GENERATE(true, false) ? tokens + "more\n" : tokens.substr(0, tokens.size() - 4));
  CHECK_THAT(convert("reference", {"--vocab", "other.txt"}).err,
             ContainsSubstring("error: other.txt has "));
  CHECK_FALSE(fs::exists("out"));
}

}  // namespace tactus::test
