#include <format>

#include "core/json.h"
#include "support/libraries.h"
#include "support/recipes.h"
#include "support/tables.h"
#include "tactus/tasks/task_model.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

/// A recipe that trains a small ViT or ResNet on `pets`, whose folders `train` and `test` have
/// three classes.
struct PetsProject : Workspace {
  PetsProject() {
    fs::copy(source_folder() / "tests/fixtures/images/pets", "pets", fs::copy_options::recursive);
    fs::copy(source_folder() / "tests/parity/golden/vit", "base");
    use(kSmallVit);
  }

  static constexpr const char* kSmallVit =
      "family = 'vit', image_size = 16, patch_size = 4, num_hidden_layers = 1, hidden_size = 16, "
      "num_attention_heads = 2, intermediate_size = 32";
  static constexpr const char* kSmallResNet =
      "family = 'resnet', image_size = 16, embedding_size = 16, hidden_sizes = [16, 32], "
      "depths = [1, 1], layer_type = 'basic'";

  static void use(const std::string& model, const std::string& more = "") {
    write("recipe.toml", std::format(R"(run = {{dir = "run", device = "cpu"}}
model = {{type = "classifier", {}}}
data.train = {{type = "images", files = "pets", split = "train"}}
data.eval.split = "test"
train = {{max_duration = "4ba", batch_size = 6}}
{})",
                                     model, more));
  }

  static std::string refusal_of(const Strings& assignments = {}) {
    return input_error_of([&] {
      Assembled assembled(assignments);
      Trainer(std::move(assembled.setup)).close();
    });
  }

  static void change_base(const nlohmann::json& change) {
    nlohmann::json config = detail::read_json_object("base/config.json");
    config.update(change);
    write("base/config.json", config.dump());
  }
};

}  // namespace

TEST_CASE_METHOD(PetsProject, "a model of images trains, and converts, predicts and scores alike") {
  use(GENERATE(kSmallVit, kSmallResNet), "algorithms = [{type = 'label_smoothing'}]");
  train({"model.class_weights=balanced"});
  REQUIRE(run_tactus({"convert", "run", "converted"}).err.empty());
  CHECK(names_in("converted") ==
        Strings{"config.json", "model.safetensors", "preprocessor_config.json"});
  CHECK(identical(read_safetensors("converted/model.safetensors"),
                  read_safetensors("run/checkpoints/latest/model.safetensors")));

  const auto lines = predicted({"run", "--input=pets/test", "--format=images"});
  REQUIRE(lines.size() == 6);
  CHECK(lines[0]["image"] == "pets/test/cat/0.png");
  double loss = 0;
  for (const nlohmann::json& line : lines) {
    const std::string name = fs::path(line["image"].get<std::string>()).parent_path().filename();
    loss -= std::log(line["probabilities"][name].get<double>()) / 6;
    CHECK(line["probabilities"][line["label"].get<std::string>()] == line["probability"]);
  }
  CHECK_THAT(metrics_of("run", "eval").back()["loss"].get<double>(), WithinRel(loss, 1e-4));
  const auto scores = json_lines_of("eval", {"converted", "--input=pets", "--split=test"});
  CHECK_THAT(scores.back()["loss"].get<double>(), WithinRel(loss, 1e-4));
}

TEST_CASE_METHOD(PetsProject, "eval and predict read the columns that the run was trained on") {
  needs_arrow();
  const std::string file = source_folder() / "tests/fixtures/images/two_labels.parquet";
  train({"data.eval=", "data.train.split=", "data.train.files=" + file, "data.train.image=img",
         "data.train.label=label", "train.batch_size=2"});
  CHECK(json_lines_of("eval", {"run", "--input=" + file}).back().contains("accuracy"));
  CHECK(predicted({"run", "pets/test/cat/0.png"}).size() == 1);
}

TEST_CASE_METHOD(PetsProject, "a pretrained head gives way to fewer classes that are numbers") {
  change_base({{"id2label", {{"0", "tench"}, {"1", "goldfish"}, {"2", "shark"}}}});
  fs::create_directory("digits");
  fs::rename("pets/train/cat", "digits/0");
  fs::rename("pets/train/dog", "digits/1");
  use("from = 'base'");
  const Assembled assembled({"data.eval=", "data.train.split=", "data.train.files=digits"});
  CHECK(dynamic_cast<tasks::TaskModel&>(*assembled.setup.model).label_names() == Strings{"0", "1"});
}

TEST_CASE_METHOD(PetsProject, "a ViT's adapter predicts as the model does that it is merged into") {
  use("from = 'base', new_head = true, image_size = 18", "algorithms = [{type = 'lora'}]");
  train({"optimizer.lr=0.05"});
  const nlohmann::json adapter =
      detail::read_json_object("run/checkpoints/latest/adapter_config.json");
  // PEFT needs the names that the layers have while transformers runs them.
  CHECK(adapter["target_modules"][0] == "vit.layers.0.attention.q_proj");
  CHECK(read_safetensors("run/checkpoints/latest/adapter_model.safetensors")
            .contains("base_model.model.vit.layers.1.mlp.fc2.lora_B.weight"));
  REQUIRE(run_tactus({"convert", "run", "merged"}).status == 0);
  const auto cat_for = [](const std::string& model) {
    return predicted({model, "pets/test/cat/0.png"}).at(0)["probabilities"]["cat"].get<double>();
  };
  CHECK_THAT(cat_for("merged"), WithinRel(cat_for("run"), 1e-4));
}

TEST_CASE_METHOD(PetsProject, "a pretrained model of images may have a class's name twice") {
  change_base({{"id2label", {{"0", "crane"}, {"1", "heron"}, {"2", "crane"}}}});
  const Outcome outcome = run_tactus({"predict", "base", "--json", "pets/test/cat/0.png"});
  CHECK_THAT(outcome.err, ContainsSubstring("has no preprocessor_config.json"));
  const nlohmann::json shares = nlohmann::json::parse(outcome.out)["probabilities"];
  CHECK_THAT(shares.at("crane").get<double>() + shares.at("heron").get<double>() +
                 shares.at("crane (2)").get<double>(),
             WithinAbs(1, 1e-5));
}

TEST_CASE_METHOD(PetsProject, "a model takes its preprocessing from its pretrained one") {
  write("base/preprocessor_config.json",
        R"({"size": 12, "image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 0.5, 0.25]})");
  use("from = 'base', new_head = true, image_size = 9");
  const Assembled assembled;
  const images::Preprocessing expected{
      .size = {9, 9}, .mean = {0.1, 0.2, 0.3}, .std = {0.5, 0.5, 0.25}};
  CHECK(dynamic_cast<tasks::TaskModel&>(*assembled.setup.model).preprocessing() == expected);
  CHECK(
      assembled.setup.train_data->load(std::array<std::int64_t, 1>{0}).at("pixel_values").size(3) ==
      9);
  CHECK(assembled.recipe.resolved().find("tokenizer") == nullptr);
}

TEST_CASE_METHOD(PetsProject, "a ResNet learns from a ViT that takes other pixels") {
  use(kSmallResNet, "algorithms = [{type = 'distillation', teacher = 'base'}]");
  Assembled assembled;
  Trainer trainer(std::move(assembled.setup));
  trainer.fit();
  CHECK(std::isfinite(trainer.state().loss()));
}

TEST_CASE_METHOD(PetsProject, "a ViT and a ResNet train with their weights in bf16") {
  if (GENERATE(false, true)) use(kSmallResNet, "");
  const Assembled built({"run.precision=bf16", "run.weight_precision=bf16"});
  const TensorMap before = detail::detached_copy(built.weights());
  Trainer trainer(built.setup);
  trainer.fit();
  CHECK(std::isfinite(trainer.state().loss()));
  for (const auto& [name, weight] : trainer.state().model().unique_parameters()) {
    CAPTURE(name);
    CHECK(weight.scalar_type() == (weight.dim() >= 2 ? at::kBFloat16 : at::kFloat));
    if (weight.dim() > 2) CHECK_FALSE(weight.cpu().equal(before.at(name).to(at::kBFloat16)));
  }
}

TEST_CASE_METHOD(PetsProject, "what does not suit a family of images is refused by name") {
  write("words.txt", "some words\n");
  CHECK_THAT(refusal_of({"model.type=masked_lm"}),
             ContainsSubstring(R"("vit" reads images, and the type "masked_lm" needs text)"));
  CHECK_THAT(refusal_of({"tokenizer.vocab=words.txt"}),
             ContainsSubstring("[tokenizer] has no effect"));
  CHECK_THAT(refusal_of({"data.train.type=text"}),
             ContainsSubstring(R"(is of the type "text", and the family "vit" reads images)"));
  CHECK_THAT(refusal_of({"model.vocab_size=9"}), ContainsSubstring(R"(unknown key "vocab_size")"));
  CHECK_THAT(refusal_of({"model.patch_size=32"}), ContainsSubstring("larger than its image_size"));

  use("family = 'bert'");
  CHECK_THAT(refusal_of(),
             ContainsSubstring(R"(is of the type "images", and the family "bert" reads text)"));
  use(kSmallResNet);
  CHECK_THAT(refusal_of({"model.depths=[1]"}), ContainsSubstring("depths and hidden_sizes"));
  CHECK_THAT(refusal_of({"model.recompute_layers=true"}), ContainsSubstring("not for a ResNet"));
  for (const auto& [algorithm, cause] : {std::pair("low_precision_layernorm", "no LayerNorm"),
                                         {"alibi", "cannot use ALiBi"},
                                         {"gated_linear_units", "cannot be gated"}}) {
    use(kSmallResNet, std::format("algorithms = [{{type = '{}'}}]", algorithm));
    CHECK_THAT(refusal_of(), ContainsSubstring(cause));
  }
}

TEST_CASE_METHOD(PetsProject, "each key of a ViT's config.json is used or refused") {
  const auto [change, cause] = GENERATE(table<std::string, std::string>({
      {R"({"hidden_act": "relu"})", R"(hidden_act is "relu")"},
      {R"({"num_channels": 1})", "num_channels is 1"},
      {R"({"patch_size": [3, 4]})", "patch_size is [3,4], and only a square"},
      {R"({"head_dim": 4})", R"("head_dim" is a key that is not supported)"},
      {R"({"patch_size": [4, 4]})", "of another shape: vit.embeddings.patch_embeddings"},
  }));
  change_base(nlohmann::json::parse(change));
  use("from = 'base'");
  CHECK_THAT(refusal_of(), ContainsSubstring(cause));
}

TEST_CASE_METHOD(PetsProject, "predict refuses text for a model of images, and the reverse") {
  CHECK_THAT(run_tactus({"predict", "base", "--input=pets", "--format=table"}).err,
             ContainsSubstring("--format is for text, and the model reads images"));
  CHECK_THAT(run_tactus({"predict", source_folder() / "tests/parity/golden/bert", "--input=pets",
                         "--format=images"})
                 .err,
             ContainsSubstring("--format images: the model is of no family that reads images"));
}

}  // namespace tactus::test
