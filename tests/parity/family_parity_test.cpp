// The golden values come from make_bert_golden.py, make_family_golden.py and
// make_decoder_golden.py.
#include "support/golden.h"
#include "tactus/algorithms/alibi.h"
#include "tactus/algorithms/gated_linear_units.h"
#include "tactus/algorithms/gradient_clipping.h"
#include "tactus/algorithms/label_smoothing.h"
#include "tactus/optim/gradients.h"
#include "tactus/tasks/causal_lm.h"
#include "tactus/tasks/classifier.h"
#include "tactus/tasks/masked_lm.h"
#include "tactus/tasks/tagger.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

constexpr double kTolerance = 1e-4;
// The key bias's true gradient is zero, so both sides hold only rounding there.
constexpr double kFloor = 1e-7;

std::shared_ptr<Model> golden_language_model(const std::string& family) {
  const tasks::Config config = golden_config(family);
  if (config.family->is_causal()) {
    return std::make_shared<tasks::CausalLM>(tasks::CausalLMOptions{config}, golden_tokenizer());
  }
  return std::make_shared<tasks::MaskedLM>(tasks::MaskedLMOptions{config}, golden_tokenizer());
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "logits, every gradient and 20 AdamW steps match transformers") {
  const std::string family = GENERATE("bert", "roberta", "xlm-roberta", "distilbert", "modernbert",
                                      "gpt2", "llama", "qwen2", "qwen3");
  const Kernels kernels = GENERATE(Kernels::Fused, Kernels::Reference);
  const MicrobatchSize microbatch = GENERATE(MicrobatchSize(), MicrobatchSize(3));
  CAPTURE(family, kernels);
  const TensorMap golden = read_safetensors(golden_folder(family) / "expected.safetensors");
  const auto batches = std::make_shared<GoldenBatches>(golden);

  TensorMap first_gradients;
  std::vector<double> losses;
  std::vector<double> norms;
  const auto before_clipping = [&](State& state) {
    if (losses.empty()) first_gradients = gradients_of(state.model().unique_parameters());
    losses.push_back(state.loss());
    norms.push_back(state.gradients().norm());
  };
  // The peer's optimizer knows norms by their names alone, and so decays GPT-2's.
  AdamWOptions adamw{.lr = 1e-2, .eps = 1e-4, .weight_decay = 0.1};
  std::erase(adamw.no_decay, detail::kNormsPattern);
  // The algorithms run in reverse at AFTER_TRAIN_BATCH.
  Trainer trainer({
      .model = golden_language_model(family),
      .train_data = batches,
      .optimizer = std::make_shared<AdamW>(adamw),
      .schedule = std::make_shared<LinearSchedule>(LinearScheduleOptions{.warmup = "4ba"}),
      .algorithms = {std::make_shared<GradientClipping>(GradientClippingOptions{.max_norm = 2}),
                     std::make_shared<Meddler>(Event::AFTER_TRAIN_BATCH, before_clipping)},
      .run = test_run(kernels),
      .train = {.max_duration = "20ba",
                .batch_size = 4,
                .microbatch_size = microbatch,
                .shuffle = false},
  });

  const std::vector<TensorMap> predictions = trainer.predict(batches);
  const at::Tensor logits = at::cat({predictions[0].at("logits"), predictions[1].at("logits")});
  check_close(logits.slice(0, 0, golden.at("logits").size(0)), golden.at("logits"), kTolerance);

  trainer.fit();
  // XLM-R lists its tied weight under the decoder's name.
  const auto expected = [&](const std::string& prefix) {
    TensorMap renamed;
    for (const auto& [name, tensor] : under(golden, prefix)) {
      renamed[trainer.state().model().own_name(name)] = tensor;
    }
    return renamed;
  };
  check_all_close(first_gradients, expected("grad/"), kTolerance, kFloor);
  check_close(at::tensor(losses), golden.at("losses"), kTolerance);
  check_close(at::tensor(norms), golden.at("grad_norms"), kTolerance);
  check_all_close(trainer.state().model().weights(), expected("final/"), kTolerance, kFloor);
}

TEST_CASE_METHOD(OnEachDevice, "each family's classifier and tagger match transformers") {
  const std::string family = GENERATE("roberta", "distilbert", "modernbert", "gpt2", "llama");
  const std::string task = GENERATE("classifier", "tagger");
  CAPTURE(family, task);
  const TensorMap golden =
      under(read_safetensors(golden_folder(family) / "expected.safetensors"), task + "/");
  const tasks::ClassOptions options{{golden_config(family), 0.0}, {"a", "b", "c"}};
  std::shared_ptr<Model> model =
      std::make_shared<tasks::Classifier>(tasks::ClassifierOptions{options}, golden_tokenizer());
  if (task == "tagger") {
    model = std::make_shared<tasks::Tagger>(tasks::TaggerOptions{options}, golden_tokenizer());
  }
  Trainer trainer({
      .model = model,
      .train_data = std::make_shared<GoldenBatches>(golden),
      .run = test_run(GENERATE(Kernels::Fused, Kernels::Reference)),
      .train = {.max_duration = "1ba", .batch_size = 4, .microbatch_size = 3, .shuffle = false},
  });
  const TensorMap parameters = trainer.state().model().unique_parameters();
  detail::copy_weights(parameters, under(golden, "head/"));
  trainer.fit();
  CHECK_THAT(trainer.state().loss(), WithinRel(golden.at("loss").item<double>(), kTolerance));
  check_all_close(gradients_of(parameters), under(golden, "grad/"), kTolerance, kFloor);
}

// The golden values come from make_variant_golden.py.
TEST_CASE_METHOD(
    OnEachDevice,
    "with ALiBi, gates and label smoothing, the loss and every gradient match Composer's") {
  const fs::path folder = golden_folder("bert");
  const TensorMap golden = read_safetensors(folder / "../composer/variant.safetensors");
  Trainer trainer({
      .model = std::make_shared<tasks::MaskedLM>(tasks::MaskedLMOptions{golden_config("bert")},
                                                 golden_tokenizer()),
      .train_data =
          std::make_shared<GoldenBatches>(read_safetensors(folder / "expected.safetensors")),
      .algorithms = {std::make_shared<Alibi>(), std::make_shared<GatedLinearUnits>(),
                     std::make_shared<LabelSmoothing>(LabelSmoothingOptions{0.2})},
      .run = test_run(GENERATE(Kernels::Fused, Kernels::Reference)),
      .train = {.max_duration = "1ba", .batch_size = 4, .shuffle = false},
  });
  const TensorMap parameters = trainer.state().model().unique_parameters();
  detail::copy_weights(parameters, under(golden, "weight/"));
  trainer.fit();
  CHECK_THAT(trainer.state().loss(), WithinRel(golden.at("loss").item<double>(), kTolerance));
  check_all_close(gradients_of(parameters), under(golden, "grad/"), kTolerance, kFloor);
}

}  // namespace tactus::test
