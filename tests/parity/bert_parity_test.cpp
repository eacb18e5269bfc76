// The golden values come from make_bert_golden.py.
#include "support/toys.h"
#include "tactus/algorithms/alibi.h"
#include "tactus/algorithms/gated_linear_units.h"
#include "tactus/algorithms/gradient_clipping.h"
#include "tactus/algorithms/label_smoothing.h"
#include "tactus/bert/masked_lm.h"
#include "tactus/optim/gradients.h"
#include "tactus/tokenizers/wordpiece.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

constexpr double kTolerance = 1e-4;
// The key bias's true gradient is zero, so both sides hold only rounding there.
constexpr double kFloor = 1e-7;

// The batches that transformers was given, without their padding.
class GoldenBatches : public Dataset {
 public:
  explicit GoldenBatches(const TensorMap& golden)
      : all_{.per_token = {{"input_ids", golden.at("input_ids")}, {"labels", golden.at("labels")}},
             .offsets = {0}} {
    for (const at::Tensor& length : golden.at("lengths").unbind()) {
      all_.offsets.push_back(all_.tokens() + length.item<std::int64_t>());
      all_.keys.emplace_back(0);
    }
  }

  std::int64_t size() const override { return all_.samples(); }
  Batch load(std::span<const std::int64_t> indices) const override {
    return all_.slice(indices.front(), indices.back() + 1);
  }

 private:
  Batch all_;
};

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "logits, every gradient and 20 AdamW steps match transformers") {
  const Kernels kernels = GENERATE(Kernels::Fused, Kernels::Reference);
  const MicrobatchSize microbatch = GENERATE(MicrobatchSize(), MicrobatchSize(3));
  const fs::path folder = source_folder() / "tests/parity/golden/bert";
  const TensorMap golden = read_safetensors(folder / "expected.safetensors");
  const auto batches = std::make_shared<GoldenBatches>(golden);

  TensorMap first_gradients;
  std::vector<double> losses;
  std::vector<double> norms;
  const auto before_clipping = [&](State& state) {
    if (losses.empty()) first_gradients = gradients_of(state.model().unique_parameters());
    losses.push_back(state.loss());
    norms.push_back(state.gradients().norm());
  };
  // The algorithms run in reverse at AFTER_TRAIN_BATCH.
  Trainer trainer({
      .model = std::make_shared<bert::MaskedLM>(
          bert::MaskedLMOptions{bert::Config::of_pretrained(folder)},
          std::make_shared<WordPiece>(WordPiece::load(folder / "vocab.txt"))),
      .train_data = batches,
      .optimizer =
          std::make_shared<AdamW>(AdamWOptions{.lr = 1e-2, .eps = 1e-4, .weight_decay = 0.1}),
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
  check_all_close(first_gradients, under(golden, "grad/"), kTolerance, kFloor);
  check_close(at::tensor(losses), golden.at("losses"), kTolerance);
  check_close(at::tensor(norms), golden.at("grad_norms"), kTolerance);
  check_all_close(trainer.state().model().weights(), under(golden, "final/"), kTolerance, kFloor);
}

// The golden values come from make_variant_golden.py.
TEST_CASE_METHOD(
    OnEachDevice,
    "with ALiBi, gates and label smoothing, the loss and every gradient match Composer's") {
  const fs::path folder = source_folder() / "tests/parity/golden/bert";
  const TensorMap golden = read_safetensors(folder / "../composer/variant.safetensors");
  Trainer trainer({
      .model = std::make_shared<bert::MaskedLM>(
          bert::MaskedLMOptions{bert::Config::of_pretrained(folder)},
          std::make_shared<WordPiece>(WordPiece::load(folder / "vocab.txt"))),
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
