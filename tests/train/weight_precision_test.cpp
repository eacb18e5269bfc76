#include "support/random_llama.h"

#include "support/layouts.h"
#include "support/lazy_optimizer.h"
#include "tactus/nn/linear.h"

namespace tactus::test {
namespace {

Strings with_narrow_weights() { return {"run.precision=bf16", "run.weight_precision=bf16"}; }

TensorMap stored_weights(const fs::path& run, const std::string& checkpoint = "latest") {
  return read_safetensors(run / "checkpoints" / checkpoint / "model.safetensors");
}

void check_matrices_are(at::ScalarType type, const TensorMap& weights) {
  for (const auto& [name, weight] : weights) {
    CAPTURE(name);
    CHECK(weight.scalar_type() == (weight.dim() >= 2 ? type : at::kFloat));
  }
}

bool are_adjacent(const at::Tensor& first, const at::Tensor& second) {
  return first.is_alias_of(second) &&
         first.storage_offset() + first.numel() == second.storage_offset();
}

}  // namespace

TEST_CASE_METHOD(Project, "bf16 weights train, are stored so, and resume exactly") {
  const Strings settings =
      sharded_family(GENERATE("bert", "gpt2", "llama")) + with_narrow_weights() +
      Strings{"train.microbatch_size=3",
              GENERATE("algorithms.gradient_clipping.max_norm=1", "algorithms.ema={}")};
  CAPTURE(settings);
  const TensorMap whole = fit(Assembled(settings + Strings{"run.dir=whole"}).setup);
  check_matrices_are(at::kBFloat16, whole);
  check_matrices_are(settings.back().ends_with("{}") ? at::kFloat : at::kBFloat16,
                     stored_weights("whole"));
  CHECK(logged("whole", "loss", "eval").at(20) < logged("whole", "loss", "eval").at(10));

  const Strings resuming = {"run.resume=whole/checkpoints/checkpoint-10"};
  CHECK(identical(fit(Assembled(settings + resuming).setup), whole));
  CHECK(identical(stored_weights("run"), stored_weights("whole")));
}

TEST_CASE_METHOD(Project, "a run can change its weight_precision when it resumes") {
  const bool begins_narrow = GENERATE(false, true);
  const Strings wide = {"run.precision=bf16"};
  CHECK_THROWS(fit(with(Assembled(begins_narrow ? with_narrow_weights() : wide).setup,
                        crash_at(Event::BATCH_END, 5))));
  const Assembled built(begins_narrow ? wide : with_narrow_weights());
  Trainer trainer(built.setup);
  const TensorMap stored = stored_weights("run");
  for (const auto& [name, weight] : trainer.state().model().weights()) {
    CHECK(weight.equal(stored.at(name).to(weight.scalar_type())));
  }
  trainer.fit();
  check_matrices_are(begins_narrow ? at::kFloat : at::kBFloat16, trainer.state().model().weights());
}

TEST_CASE_METHOD(Project, "a run of bf16 weights is scored, converted and used in fp32") {
  train(with_narrow_weights());
  const auto loss_of = [](const Strings& arguments) -> double {
    const Outcome outcome = run_tactus(Strings{"eval", "--json"} + arguments);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return nlohmann::json::parse(outcome.out)["loss"];
  };
  const double logged_loss = logged("run", "loss", "eval").at(12);
  CHECK_THAT(loss_of({"run"}), WithinRel(logged_loss, 1e-3));
  const double in_fp32 = loss_of({"run", "--precision", "fp32"});
  CHECK_THAT(in_fp32, WithinRel(logged_loss, 0.01));
  CHECK(in_fp32 != logged_loss);
  CHECK(loss_of({"run", "--set", "run.precision=fp32"}) == in_fp32);

  REQUIRE(run_tactus({"convert", "run", "folder"}).status == 0);
  CHECK(identical(read_safetensors("folder/model.safetensors"), stored_weights("run")));
}

TEST_CASE_METHOD(Project, "an average of bf16 weights moves by less than their last bit") {
  const Assembled built(with_narrow_weights() + Strings{"algorithms.ema={half_life='1000ba'}"});
  Trainer trainer(unstored(built.setup));
  const std::string name = "bert.encoder.layer.0.output.dense.weight";
  trainer.fit("11ba");
  const at::Tensor before = trainer.state().averaged_weights().at(name).clone();
  trainer.fit();
  const at::Tensor pull = trainer.state().model().weights().at(name).detach() - before;
  check_close(trainer.state().averaged_weights().at(name) - before,
              pull * (1 - std::pow(0.5, 1e-3)), 1e-2, 1e-8);
}

TEST_CASE_METHOD(Project, "what cannot work with bf16 weights is refused by name") {
  for (const std::string precision : {"fp32", "fp16"}) {
    CHECK_THAT(input_error_of(
                   [&] { Assembled({"run.weight_precision=bf16", "run.precision=" + precision}); }),
               ContainsSubstring("weight_precision") &&
                   ContainsSubstring(R"(bf16 needs run.precision = "bf16")"));
  }
  TrainerSetup setup = toy_setup();
  setup.run = {.device = Device::Cpu,
               .precision = Precision::Auto,
               .kernels = Kernels::Reference,
               .weight_precision = WeightPrecision::Bf16};
  CHECK_THAT(input_error_of([&] { fit(setup); }), ContainsSubstring("is fp32 on this device"));
  setup.run.precision = Precision::Bf16;
  setup.optimizer = std::make_shared<LazyMomentum>();
  CHECK_THAT(input_error_of([&] { fit(setup); }),
             ContainsSubstring("run.weight_precision: bf16 needs an optimizer that rounds"));
}

TEST_CASE_METHOD(Project, "bf16 weights train alike on every layout, and resume exactly there") {
  const Strings settings =
      sharded_family("llama") + with_narrow_weights() + Strings{"algorithms.ema={}"};
  const std::vector<JobLayout> layouts = {{2, 0}, {2, 1}, {2, 2}, {2, 3}, {2, 0, 2}};
  fit(Assembled(settings + Strings{"run.dir=alone"}).setup);
  ManyRuns runs;
  for (const JobLayout& layout : layouts) {
    const std::string name = layout.name();
    runs.add(layout, name, settings);
    runs.add(layout, name + "-again",
             settings + Strings{"run.resume=" + name + "/checkpoints/checkpoint-10"});
  }
  runs.train();
  for (const JobLayout& layout : layouts) {
    CAPTURE(layout.name());
    const double loss = logged(layout.name(), "loss", "eval").at(20);
    CHECK_THAT(loss, WithinRel(logged("alone", "loss", "eval").at(20), 2e-3));
    CHECK(logged(layout.name() + "-again", "loss", "eval").at(20) == loss);
  }
}

TEST_CASE(
    "frozen matrices that are multiplied together lie in one storage, a row for each output") {
  const RandomLlama llama({.layers = 1, .words = 301});
  const Assembled built({"run.device=cpu", "algorithms.lora.frozen_weights=bf16"});
  const TensorMap weights = Trainer(unstored(built.setup)).state().model().weights();
  const auto of = [&](const std::string& name) {
    return weights.at("model.layers.0." + name + "_proj.weight");
  };
  CHECK(are_adjacent(of("self_attn.q"), of("self_attn.k")));
  CHECK(are_adjacent(of("self_attn.k"), of("self_attn.v")));
  CHECK(are_adjacent(of("mlp.gate"), of("mlp.up")));
  for (const auto& [name, stored] : read_safetensors("base/model.safetensors")) {
    CHECK(weights.at(name).equal(stored.dim() == 2 ? stored.to(at::kBFloat16) : stored));
  }
}

TEST_CASE_METHOD(Project, "an algorithm can read and change a recipe's weights at INIT") {
  const std::string name = "bert.encoder.layer.0.output.dense.weight";
  Assembled built(GENERATE(Strings(), with_narrow_weights()));
  const at::Tensor drawn = built.weights().at(name);
  REQUIRE(built.setup.model->weights().at(name).is_meta());
  built.setup.algorithms.push_back(std::make_shared<Meddler>(Event::INIT, [&](State& state) {
    CHECK(state.lazy_model().weights().at(name).is_meta());
    const at::Tensor weight = state.model().weights().at(name).detach();
    CHECK(weight.equal(drawn));
    weight.mul_(2);
  }));
  const at::Tensor placed = Trainer(built.setup).state().model().weights().at(name);
  CHECK(placed.equal((2 * drawn).to(placed.scalar_type())));
}

TEST_CASE_METHOD(Project, "a plugin's task can read or change its matrices as it builds them") {
  const bool reads = GENERATE(false, true);
  Registry registry = standard_registry();
  registry.models.add<Regression>(
      "touching", "", [&](const auto& /*options*/, const ModelContext& context) {
        auto model = std::make_shared<Regression>();
        const nn::Linear& linear = *model->register_module(
            "linear", std::make_shared<nn::Linear>(
                          4, 4, false, nn::Initializer{.is_deferred = context.defers_weights}));
        const at::Tensor weight = linear.parameters()[0].data();
        if (reads) {
          model->bias.detach().fill_(weight.max().item<double>());
        } else {
          weight.fill_(3);
        }
        return model;
      });
  const detail::Recipe recipe({"recipe.toml", {"model={type='touching'}"}}, registry);
  const TensorMap weights = detail::assemble_for_training(recipe, registry).model->weights();
  CHECK(weights.at("linear.weight").max().item<float>() ==
        (reads ? weights.at("bias").item<float>() : 3));
}

}  // namespace tactus::test
