// The golden values come from make_lora_golden.py. Each folder that it writes is a case.
#include "config/toml.h"
#include "recipe/assembly.h"
#include "support/golden.h"
#include "tactus/algorithms/lora.h"
#include "tactus/recipes/standard_registry.h"
#include "tactus/weights/safetensors.h"
#include "train/step/placement.h"

namespace tactus::test {
namespace {

constexpr double kLoraTolerance = 1e-4;

// A checkpoint that is loaded afterwards may bring the head.
std::shared_ptr<Model> model_from(const fs::path& from, const std::string& task,
                                  const fs::path& checkpoint = {}) {
  const Registry registry = standard_registry();
  const std::string text = std::format("model = {{type = '{}', from = '{}'}}", task, from.string());
  const auto recipe = detail::Recipe::for_prediction(detail::parse_toml(text, "test"), registry);
  std::shared_ptr<Model> model = detail::assemble_for_prediction(recipe, checkpoint).model;
  detail::place_whole(*model, {}, c10::kCPU);
  return model;
}

void check_first_logits(Trainer& trainer, const TensorMap& golden) {
  const at::Tensor logits =
      trainer.predict(std::make_shared<GoldenBatches>(golden))[0].at("logits");
  check_close(logits, golden.at("logits"), kLoraTolerance);
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "with LoRA, logits, every gradient and 20 AdamW steps match PEFT") {
  const std::string name = GENERATE(from_range(names_in(golden_folder("lora"))));
  const Kernels kernels = GENERATE(Kernels::Fused, Kernels::Reference);
  CAPTURE(name, kernels);
  const fs::path adapter = golden_folder("lora") / name;
  const fs::path base = golden_folder(name.substr(0, name.rfind('-')));
  const std::string task = name.substr(name.rfind('-') + 1);
  const TensorMap golden = read_safetensors(adapter / "expected.safetensors");
  const auto config = nlohmann::json::parse(contents_of(adapter / "adapter_config.json"));
  const LoraOptions options{{.rank = config["r"],
                             .alpha = config["lora_alpha"],
                             .targets = config["target_modules"].get<Strings>()}};
  const TrainOptions train{.max_duration = "20ba", .batch_size = 4, .shuffle = false};

  Trainer merged({.model = model_from(adapter, task), .run = test_run(kernels), .train = train});
  check_first_logits(merged, golden);

  const std::shared_ptr<Model> model = model_from(base, task, adapter);
  const auto trained = [&] { return detail::without_base(*model, model->weights()); };
  TensorMap first_gradients;
  std::vector<double> losses;
  const auto record = [&](State& state) {
    if (losses.empty()) first_gradients = gradients_of(trained());
    losses.push_back(state.loss());
  };
  Trainer trainer({
      .model = model,
      .train_data = std::make_shared<GoldenBatches>(golden),
      .optimizer =
          std::make_shared<AdamW>(AdamWOptions{.lr = 1e-2, .eps = 1e-4, .weight_decay = 0.1}),
      .algorithms = {std::make_shared<Lora>(options),
                     std::make_shared<Meddler>(Event::AFTER_TRAIN_BATCH, record)},
      .run = test_run(kernels),
      .train = train,
      .load = {.from = adapter, .weights_only = true},
  });
  check_first_logits(trainer, golden);

  trainer.fit();
  check_all_close(first_gradients, under(golden, "grad/"), kLoraTolerance);
  check_close(at::tensor(losses), golden.at("losses"), kLoraTolerance);
  check_all_close(trained(), under(golden, "final/"), kLoraTolerance);
  for (const auto& [weight, parameter] : model->unique_parameters()) {
    CAPTURE(weight);
    CHECK(parameter.grad().defined() == first_gradients.contains(weight));
  }
}

}  // namespace tactus::test
