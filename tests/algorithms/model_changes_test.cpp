#include "support/recipes.h"
#include "tactus/algorithms/gradient_clipping.h"
#include "tactus/algorithms/layer_freezing.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {

TEST_CASE_METHOD(Project, "a changed BERT says so, and can be scored, asked and trained on") {
  const std::string algorithm = GENERATE("alibi", "gated_linear_units");
  const Outcome trained = train({"algorithms." + algorithm + ".enabled=true"});
  const auto config = nlohmann::json::parse(contents_of("run/checkpoints/latest/config.json"));
  CHECK(config["model_type"] == "tactus-bert");
  CHECK_FALSE(config.contains("architectures"));

  const auto score = [](Strings arguments) {
    arguments.insert(arguments.begin(), {"eval", "--json"});
    const Outcome scored = run_tactus(arguments);
    INFO(scored.err);
    REQUIRE(scored.status == 0);
    return nlohmann::json::parse(scored.out)["loss"].get<double>();
  };
  const double loss = logged("run", "loss", "eval").at(12);
  CHECK(score({"run"}) == loss);
  CHECK(score({"recipe.toml", "--set", "run.dir=next", "--set",
               "model.from=run/checkpoints/latest"}) == loss);

  // The second run has no such algorithm, only the changed weights.
  train({"run.dir=next", "model.from=run/checkpoints/latest", "train.max_duration=1ba"});
  for (const char* run : {"run", "next"}) {
    CHECK_THAT(run_tactus({"predict", run, "the [MASK] purrs"}).out, ContainsSubstring("[MASK]: "));
  }
}

TEST_CASE_METHOD(Project, "gates added to a trained model begin by changing nothing") {
  fit(Assembled().setup);
  const Assembled gated({"run.dir=next", "model.from=run/checkpoints/latest",
                         "algorithms.gated_linear_units.enabled=true"});
  Trainer trainer(gated.setup);
  CHECK(trainer.state().model().weights().contains(
      "bert.encoder.layer.0.intermediate.linear.weight"));
  CHECK_THAT(trainer.eval().at("eval").metrics.at("loss"),
             WithinRel(logged("run", "loss", "eval").at(12), 1e-6));
}

TEST_CASE_METHOD(Project, "label smoothing leaves the held-out loss comparable") {
  const auto first_score = [](const Strings& assignments) {
    return Trainer(Assembled(assignments).setup).eval().at("eval").metrics;
  };
  CHECK(first_score({"algorithms.label_smoothing.smoothing=0.5"}) == first_score({}));
}

TEST_CASE_METHOD(Project, "layers freeze from the input up, and the head never does") {
  fit(Assembled({"model.num_hidden_layers=2", "scheduler.type=constant",
                 "algorithms.layer_freezing={start='2ba', end='8ba'}"})
          .setup);
  const std::map<std::int64_t, double> frozen = logged("run", "frozen_layers");
  CHECK(std::vector{frozen.at(4), frozen.at(5), frozen.at(8), frozen.at(9)} ==
        std::vector<double>{0, 1, 2, 3});

  const auto changes_after = [](int batch, const char* name) {
    const auto weight_at = [&](int saved) {
      return read_safetensors(std::format("run/checkpoints/checkpoint-{}/model.safetensors", saved))
          .at(name);
    };
    return !weight_at(batch).equal(weight_at(12));
  };
  CHECK_FALSE(changes_after(4, "bert.embeddings.word_embeddings.weight"));
  CHECK(changes_after(4, "bert.encoder.layer.1.output.dense.weight"));
  CHECK_FALSE(changes_after(8, "bert.encoder.layer.1.output.dense.weight"));
  CHECK(changes_after(8, "cls.predictions.bias"));
}

TEST_CASE_METHOD(Workspace, "going back in time thaws what the algorithm froze") {
  TrainerSetup setup = saving_setup("run");
  setup.algorithms = {std::make_shared<LayerFreezing>(LayerFreezingOptions{"6ba", "6ba"})};
  Trainer trainer(setup);
  trainer.fit();
  const TensorMap first = detail::detached_copy(setup.model->weights());
  CHECK_FALSE(setup.model->weights().at("hidden").requires_grad());
  trainer.load({.from = "checkpoint-4"});
  trainer.fit();
  CHECK(identical(setup.model->weights(), first));
}

TEST_CASE("clipping by value does not hide an infinite gradient") {
  TrainerSetup setup = toy_setup();
  setup.algorithms = {
      std::make_shared<GradientClipping>(GradientClippingOptions{ClippingMethod::Value}),
      std::make_shared<Meddler>(Event::AFTER_TRAIN_BATCH, [](State& state) {
        if (state.timestamp().batch == 2) state.model().parameters()[0].grad().div_(0);
      })};
  Trainer trainer(setup);
  trainer.fit();
  CHECK(trainer.state().skipped_steps() == 1);
}

TEST_CASE_METHOD(Project, "check reports conflicts and misfits together, each with its line") {
  write("recipe.toml", contents_of("recipe.toml") +
                           "[[algorithms]]\ntype = 'ema'\n[[algorithms]]\ntype = 'swa'\n");
  const Outcome conflict = run_tactus({"check", "recipe.toml"});
  CHECK(conflict.status == 2);
  CHECK_THAT(conflict.err,
             ContainsSubstring(R"(recipe.toml:40:1: algorithms "ema" and "swa" conflict)"));

  Registry registry = standard_registry();
  registry.models.add<Regression>("toy", "");
  write("toy.toml",
        "model.type = 'toy'\ndata.train.files = 'train.txt'\ntrain.max_duration = '1ba'\n"
        "algorithms = [{type = 'alibi'}, {type = 'gated_linear_units'},\n"
        "  {type = 'label_smoothing'}, {type = 'mask_rate_schedule'}]\n");
  const std::string misfits = input_error_of([&] {
    detail::assemble_for_training(detail::Recipe(detail::RecipeSource{"toy.toml"}, registry),
                                  registry);
  });
  CHECK_THAT(misfits,
             ContainsSubstring("4 mistakes") &&
                 ContainsSubstring(R"(toy.toml:5:3: algorithm "label_smoothing" cannot apply)"));

  CHECK_THAT(input_error_of([] { Assembled({"algorithms.gradient_clipping.max_value=1"}); }),
             ContainsSubstring(R"(max_value: it is for method = "value")"));
}

}  // namespace tactus::test
