#include "core/json.h"
#include "interop/import/source.h"
#include "support/golden.h"
#include "tactus/tasks/causal_lm.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

// Of the token that follows a short text. Some adapters have fewer rows than the usual vocabulary.
at::Tensor next_logits_of(const fs::path& folder) {
  const auto family = standard_registry().families.of(detail::describe_source(folder)).make();
  tasks::CausalLM model(
      {tasks::Config::of_pretrained(family, folder)},
      std::make_shared<WordPiece>(Strings{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}, true));
  model.eval();
  const Batch batch{.per_token = {{"input_ids", at::tensor({7, 9, 30, 11, 8, 50}, at::kLong)}},
                    .offsets = {0, 6}};
  return model.predictions(batch, model.forward(batch)).at("logits")[0].detach();
}

// A copy of PEFT's adapters, which find their bases by relative paths.
struct PeftAdapters : Workspace {
  PeftAdapters() {
    for (const char* const name : {"adapters", "gpt2", "llama"}) {
      fs::copy(golden_folder(name), name, fs::copy_options::recursive);
    }
  }

  static void change(const fs::path& file, const nlohmann::json& changes) {
    nlohmann::json config = detail::read_json_object(file);
    config.update(changes);
    write(file, config.dump());
  }

  TensorMap expected = read_safetensors(golden_folder("adapters") / "expected.safetensors");
};

}  // namespace

TEST_CASE_METHOD(PeftAdapters,
                 "adapters with tied, saved or resized embeddings give PEFT's logits") {
  REQUIRE(expected.size() == 13);
  for (const auto& [name, logits] : expected) {
    CAPTURE(name);
    const at::Tensor own = next_logits_of("adapters/" + name);
    REQUIRE(own.sizes() == logits.sizes());
    CHECK(own.allclose(logits, 1e-4, 1e-5));
  }
}

TEST_CASE_METHOD(PeftAdapters, "an adapter beside full weights is applied to those") {
  fs::copy("adapters/tied", "adapters/rows");
  change("adapters/rows/adapter_config.json", {{"base_model_name_or_path", "./gone"}});
  CHECK(next_logits_of("adapters/rows").allclose(expected["rows"], 1e-4, 1e-5));
}

TEST_CASE_METHOD(PeftAdapters,
                 "an adapter's own tokenizer replaces its base's, and grows its rows") {
  write("adapters/tied/tokenizer.json", "{}");
  write("adapters/tied/special_tokens_map.json", R"({"eos_token": "old"})");
  write("adapters/tied/chat_template.jinja", "old");
  CHECK(detail::describe_source(fs::path("adapters/rows")).has("chat_template.jinja"));
  write("adapters/rows/tokenizer.json", R"({"added_tokens": [{"id": 53, "content": "<pad>"}]})");
  const detail::ModelDescription own = detail::describe_source(fs::path("adapters/rows"));
  CHECK_FALSE(own.has("special_tokens_map.json"));
  CHECK_FALSE(own.has("chat_template.jinja"));

  const at::Tensor logits = next_logits_of("adapters/rows");
  REQUIRE(logits.numel() == 54);
  CHECK(logits.narrow(0, 0, 53).allclose(expected["rows"], 1e-4, 1e-5));
  const at::Tensor base =
      read_safetensors("adapters/tied/model.safetensors").at("model.embed_tokens.weight");
  const TensorMap merged = detail::open_source("adapters/rows")->weights();
  CHECK(merged.at("model.embed_tokens.weight")[53].allclose(base.mean(0), 1e-5, 1e-7));
}

TEST_CASE_METHOD(PeftAdapters, "factors count only where adapter_config.json puts them") {
  using nlohmann::json;
  const auto [changes, is_adapted] = GENERATE(
      std::pair(json{{"target_modules", R"(.*\.[qv]_proj)"}}, true),
      std::pair(json{{"layers_to_transform", 0}, {"layers_pattern", "layers"}}, true),
      std::pair(json{{"fan_in_fan_out", true}, {"lora_dropout", 0.5}, {"new_kind", nullptr}}, true),
      std::pair(json{{"target_modules", "v_proj"}}, false),
      std::pair(json{{"exclude_modules", {"self_attn.v_proj"}}}, false),
      std::pair(json{{"layers_to_transform", {1}}}, false));
  CAPTURE(changes);
  change("adapters/grown/adapter_config.json", changes);
  const at::Tensor logits = next_logits_of("adapters/grown");
  const at::Tensor plain = next_logits_of("adapters/tied");
  CHECK(logits.allclose(expected["grown"], 1e-4, 1e-5) == is_adapted);
  CHECK(logits.narrow(0, 0, 53).allclose(plain, 1e-4, 1e-5) != is_adapted);
}

TEST_CASE_METHOD(PeftAdapters,
                 "a key of adapter_config.json that is not known is refused by name") {
  using nlohmann::json;
  const auto [key, value] =
      GENERATE(std::pair<std::string, json>("use_new_variant", true),
               std::pair<std::string, json>("velora_config", {{"scale", 1}}),
               std::pair<std::string, json>("task_type", "SEQ_2_SEQ_LM"),
               std::pair<std::string, json>("trainable_token_indices", json::array({1})));
  change("adapters/rows/adapter_config.json", {{key, value}});
  CHECK_THAT(input_error_of([] { next_logits_of("adapters/rows"); }),
             ContainsSubstring("adapter_config.json") && ContainsSubstring(key));
}

}  // namespace tactus::test
