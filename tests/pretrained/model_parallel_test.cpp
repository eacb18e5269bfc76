#include "core/strings.h"
#include "support/foreign.h"
#include "support/libraries.h"
#include "support/recipes.h"
#include "tasks/model_files/family_shapes.h"

namespace tactus::test {
namespace {

constexpr const char* kTag = "split/global_step3/";

// A Project for a copy of one of tests/fixtures/foreign/split, which is named "split".
struct SplitProject : Project {
  void use(const std::string& name) {
    needs_zip();
    fs::copy(foreign("split/" + name), "split", fs::copy_options::recursive);
    fs::copy(foreign("reference/vocab.txt"), "split");
    expected = read_safetensors("split/expected.safetensors");
    fs::remove("split/expected.safetensors");
    for (const auto& [key, tensor] : expected) {
      if (key.find(".exp_avg") == std::string::npos) weights[key] = tensor;
    }
    write("train.txt", "a b c\nd e f g\nh i\n");
    write("recipe.toml",
          std::format(R"(run = {{dir = "run", device = "cpu"}}
model = {{type = "{}", from = "split"}}
data.train = {{files = ["train.txt"], max_length = 9, layout = "lines"}}
train = {{max_duration = "5ba", batch_size = 2}}
)",
                      name.find("bert") != std::string::npos ? "masked_lm" : "causal_lm"));
  }

  static std::unique_ptr<detail::Source> open() {
    return detail::open_source("split", tasks::whole_weights_of(detail::describe_source("split"),
                                                                standard_registry().families));
  }
  static std::string error_merging() {
    return input_error_of([] { open()->weights(); });
  }

  TensorMap expected;
  TensorMap weights;
};

}  // namespace

TEST_CASE_METHOD(SplitProject, "model-parallel parts give the unsplit weights and moments") {
  const std::string name = GENERATE("llama-zero-2", "bert-fp16", "gpt2-attributes",
                                    "modernbert-patterns", "modernbert-widths", "modernbert-map");
  CAPTURE(name);
  use(name);
  const detail::AdamState adam = open()->adam_state().value_or(detail::AdamState());
  TensorMap merged = open()->weights();
  for (const auto& [key, mean] : adam.means) {
    merged[key + ".exp_avg"] = mean;
    merged[key + ".exp_avg_sq"] = adam.variances.at(key);
    // DeepSpeed's fp16 optimizer takes an empty step when it starts.
    CHECK(adam.steps.at(key) == (name == "bert-fp16" ? 4 : 3));
  }
  for (const auto& [key, tensor] : expected) {
    CAPTURE(key);
    CHECK(merged.at(key).equal(tensor));
  }

  CHECK(identical(Assembled().weights(), weights));
  REQUIRE(run_tactus({"convert", "split", "out"}).status == 0);
  CHECK(identical(read_safetensors("out/model.safetensors"), weights));
}

TEST_CASE_METHOD(SplitProject, "training goes on from a model-parallel checkpoint") {
  const std::string name = GENERATE("llama-zero-2", "bert-fp16", "gpt2-attributes",
                                    "modernbert-patterns", "modernbert-widths", "modernbert-map");
  CAPTURE(name);
  use(name);
  Assembled built({"model.weights=false", "load.from=split"});
  Trainer trainer(std::move(built.setup));
  TensorMap live = trainer.state().optimizer().state();
  live.merge(trainer.state().model().weights());
  for (const auto& [key, tensor] : expected) {
    CAPTURE(key);
    CHECK(live.at(key).view_as(tensor).equal(tensor));
  }
  CHECK_FALSE(trainer.state().user_state().contains("universal_checkpoint_info"));
  trainer.fit();
  trainer.close();
  CHECK(batches_with("run", "lr") == Batches{4, 5});
}

TEST_CASE_METHOD(SplitProject, "files that record their split need no family") {
  use(GENERATE("gpt2-attributes", "modernbert-patterns", "modernbert-widths", "modernbert-map"));
  write("split/config.json", R"({"model_type": "unheard-of"})");
  const TensorMap merged = open()->weights();
  for (const auto& [key, tensor] : weights) {
    CAPTURE(key);
    CHECK(merged.at(key).equal(tensor));
  }
}

TEST_CASE_METHOD(SplitProject, "a recipe may take a part of a split model, or enlarge it") {
  SECTION("fewer layers") {
    use("llama-zero-2");
    std::erase_if(weights,
                  [](const auto& each) { return each.first.starts_with("model.layers.1"); });
    CHECK(identical(Assembled({"model.num_hidden_layers=1"}).weights(), weights));
  }
  SECTION("twice the positions, which two copies would add up to") {
    use("bert-fp16");
    CHECK_THAT(input_error_of([] { Assembled({"model.max_position_embeddings=18"}); }),
               ContainsSubstring("of another shape: bert.embeddings.position_embeddings.weight"));
  }
}

TEST_CASE_METHOD(SplitProject, "an adapter finds its split base again") {
  use("llama-zero-2");
  write("recipe.toml", contents_of("recipe.toml") + R"(algorithms = [{type = "lora", rank = 2}])");
  REQUIRE(run_tactus({"train", "recipe.toml"}).status == 0);
  REQUIRE(run_tactus({"convert", "run", "out"}).status == 0);
  const TensorMap merged = read_safetensors("out/model.safetensors");
  CHECK(merged.at("lm_head.weight").equal(weights.at("lm_head.weight")));
  constexpr const char* kAdapted = "model.layers.0.self_attn.v_proj.weight";
  CHECK(merged.at(kAdapted).allclose(weights.at(kAdapted), 0, 0.05));
}

TEST_CASE_METHOD(SplitProject, "a tensor whose split is unknown is refused by name") {
  const std::string start = std::string(kTag) + "mp_rank_00_model_states.pt: cannot merge ";
  SECTION("a packed projection") {
    use("gpt2-unrecorded");
    const Outcome outcome = run_tactus({"convert", "split", "out"});
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring(start + "transformer.h.0.attn.c_attn.bias") &&
                                ContainsSubstring("packs several projections"));
    CHECK_FALSE(fs::exists("out/model.safetensors"));
  }
  SECTION("no config") {
    use("llama-zero-2");
    fs::remove("split/config.json");
    CHECK_THAT(error_merging(), ContainsSubstring(start + "model.layers.0.mlp.down_proj.weight") &&
                                    ContainsSubstring("its split is unknown"));
  }
  SECTION("the config of another size") {
    use("llama-zero-2");
    replace_in("split/config.json", R"("intermediate_size": 7)", R"("intermediate_size": 6)");
    CHECK_THAT(error_merging(),
               ContainsSubstring("parts of [8, 4] [8, 3] do not make the model's [8, 6]"));
  }
}

TEST_CASE_METHOD(SplitProject, "model-parallel ranks must all be there, and belong together") {
  const auto remove = [](const std::string& pattern) {
    for (const std::string& name : names_in(kTag)) {
      if (detail::matches(pattern, name)) fs::remove(kTag + name);
    }
  };
  SECTION("missing files") {
    const auto [name, pattern, message] = GENERATE(table<std::string, std::string, std::string>({
        {"llama-zero-2", "*mp_rank_01*", "the files of mp_rank_01 are missing"},
        {"modernbert-map", "*mp_rank_01*", "the files of mp_rank_01 are missing"},
        {"bert-fp16", "*mp_rank_01*", "the files of mp_rank_01 are missing"},
        {"bert-fp16", "*mp_rank_00*", "model-parallel rank 0 is missing"},
        {"llama-zero-2", "mp_rank_01*", "model-parallel rank 1 is missing"},
        {"llama-zero-2", "*01_optim*", "zero_pp_rank_0_mp_rank_01_optim_states.pt is missing"},
        {"llama-zero-2", "*1_mp_rank_00*", "zero_pp_rank_1_mp_rank_00_optim_states.pt is missing"},
        {"llama-zero-2", "*pp_rank_1*", "saved by 2 ranks"},
    }));
    CAPTURE(name, pattern);
    use(name);
    remove(pattern);
    CHECK_THAT(error_merging(), ContainsSubstring(message));
  }
  SECTION("a rank too many") {
    use("bert-fp16");
    fs::copy(fs::path(kTag) / "mp_rank_01_model_states.pt",
             fs::path(kTag) / "mp_rank_02_model_states.pt");
    CHECK_THAT(error_merging(), ContainsSubstring("mp_world_size is 2"));
  }
  SECTION("a rank of another model") {
    use("bert-fp16");
    remove("mp_rank_01*");
    fs::copy(foreign("split/gpt2-attributes/global_step3/mp_rank_01_model_states.pt"), kTag);
    CHECK_THAT(error_merging(), ContainsSubstring("mp_rank_01_model_states.pt: it has no bert."));
  }
  SECTION("copies that differ") {
    use("llama-zero-2");
    const std::string share = std::string(kTag) + "bf16_zero_pp_rank_";
    fs::rename(share + "0_mp_rank_01_optim_states.pt", "first");
    fs::rename(share + "1_mp_rank_01_optim_states.pt", share + "0_mp_rank_01_optim_states.pt");
    fs::rename("first", share + "1_mp_rank_01_optim_states.pt");
    CHECK_THAT(error_merging(), ContainsSubstring("cannot merge lm_head.weight") &&
                                    ContainsSubstring("ranks 0 and 1 differ"));
  }
}

TEST_CASE_METHOD(SplitProject, "without ZeRO's files, split weights are merged as they are") {
  use("llama-zero-2");
  for (const std::string& name : names_in(kTag)) {
    if (name.ends_with("optim_states.pt")) fs::remove(kTag + name);
  }
  CHECK(identical(open()->weights(), cast(weights, at::kBFloat16)));
}

}  // namespace tactus::test
