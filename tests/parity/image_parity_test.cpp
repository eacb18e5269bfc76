// The golden values come from make_image_golden.py.
#include "recipe/image_teacher.h"
#include "support/golden.h"
#include "tactus/algorithms/gradient_clipping.h"
#include "tactus/optim/gradients.h"
#include "tactus/tasks/classifier.h"
#include "tactus/vit/vit.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

// Those of the other families.
constexpr double kImageTolerance = 1e-4;
constexpr double kImageFloor = 1e-7;

class GoldenImages : public Dataset {
 public:
  explicit GoldenImages(const TensorMap& golden)
      : pixels_(golden.at("sixteenths") / 16), labels_(golden.at("labels")) {}

  std::int64_t size() const override { return labels_.size(0); }
  Batch load(std::span<const std::int64_t> indices) const override {
    const at::Tensor rows = at::tensor(at::IntArrayRef(indices.data(), indices.size()));
    return {.per_sample = {{"pixel_values", pixels_.index_select(0, rows)},
                           {"labels", labels_.index_select(0, rows)}}};
  }

 private:
  at::Tensor pixels_, labels_;
};

tasks::Config golden_image_config(const std::string& name) {
  const std::string family = name.substr(0, name.find_first_of("-/"));
  return tasks::Config::of_pretrained(standard_registry().families.find(family)->make(),
                                      golden_folder(name));
}

std::shared_ptr<Model> image_classifier(const tasks::Config& config) {
  return std::make_shared<tasks::Classifier>(
      tasks::ClassifierOptions{{{config}, {"LABEL_0", "LABEL_1", "LABEL_2"}}}, nullptr);
}

at::Tensor logits_for(Model& model, const at::Tensor& pixels) {
  return model.forward({.per_sample = {{"pixel_values", pixels}}}).at("logits");
}

}  // namespace

TEST_CASE_METHOD(OnEachDevice,
                 "ViT's and ResNet's logits, gradients and 20 steps match transformers") {
  const std::string name = GENERATE("vit", "resnet-basic", "resnet-bottleneck");
  const Kernels kernels = GENERATE(Kernels::Fused, Kernels::Reference);
  CAPTURE(name, kernels);
  const TensorMap golden = read_safetensors(golden_folder(name) / "expected.safetensors");
  const auto images = std::make_shared<GoldenImages>(golden);

  TensorMap first_gradients;
  std::vector<double> losses;
  std::vector<double> norms;
  const auto before_clipping = [&](State& state) {
    if (losses.empty()) first_gradients = gradients_of(state.model().unique_parameters());
    losses.push_back(state.loss());
    norms.push_back(state.gradients().norm());
  };
  Trainer trainer({
      .model = image_classifier(golden_image_config(name)),
      .train_data = images,
      .optimizer =
          std::make_shared<AdamW>(AdamWOptions{.lr = 1e-2, .eps = 1e-4, .weight_decay = 0.1}),
      .schedule = std::make_shared<LinearSchedule>(LinearScheduleOptions{.warmup = "4ba"}),
      .algorithms = {std::make_shared<GradientClipping>(GradientClippingOptions{.max_norm = 2}),
                     std::make_shared<Meddler>(Event::AFTER_TRAIN_BATCH, before_clipping)},
      .run = test_run(kernels),
      .train = {.max_duration = "20ba",
                .batch_size = 4,
                // A ResNet's statistics are those of the whole batch.
                .microbatch_size = name == "vit" ? MicrobatchSize(3) : MicrobatchSize(),
                .shuffle = false},
  });

  std::vector<at::Tensor> logits;
  for (const TensorMap& batch : trainer.predict(images)) logits.push_back(batch.at("logits"));
  check_close(at::cat(logits), golden.at("logits"), kImageTolerance);

  trainer.fit();
  check_all_close(first_gradients, under(golden, "grad/"), kImageTolerance, kImageFloor);
  check_close(at::tensor(losses), golden.at("losses"), kImageTolerance);
  check_close(at::tensor(norms), golden.at("grad_norms"), kImageTolerance);
  TensorMap final = under(golden, "final/");
  for (auto& [key, weight] : final) weight = weight.to(at::kFloat);
  check_all_close(trainer.state().model().weights(), final, kImageTolerance, kImageFloor);
}

TEST_CASE("a ViT interpolates its positions as transformers does") {
  const TensorMap all = read_safetensors(golden_folder("vit") / "expected.safetensors");
  const TensorMap golden = under(all, "resized/");
  const tasks::Config config = golden_image_config("vit");

  SECTION("for a batch of another size") {
    const std::shared_ptr<Model> model = image_classifier(config);
    const at::Tensor logits = logits_for(*model, golden.at("pixel_values"));
    check_close(logits, golden.at("logits"), kImageTolerance);
    at::cross_entropy_loss(logits, all.at("labels").slice(0, 0, 4)).backward();
    check_all_close(gradients_of(model->unique_parameters()), under(golden, "grad/"),
                    kImageTolerance, kImageFloor);
    CHECK_THAT(input_error_of([&] { logits_for(*model, at::zeros({1, 3, 2, 9})); }),
               ContainsSubstring("9 × 2 pixels is smaller than model.patch_size (3)"));
    CHECK_THAT(input_error_of([&] { logits_for(*model, at::zeros({1, 1, 12, 12})); }),
               ContainsSubstring("[samples, 3, height, width], got Float of the shape [1, 1, 12"));
  }
  SECTION("for a model of another size") {
    dynamic_cast<vit::Vit&>(*config.family).image_size = 18;
    const std::shared_ptr<Model> model = image_classifier(config);
    CHECK(model->weights().at("vit.embeddings.position_embeddings").size(1) == 37);
    check_close(logits_for(*model, golden.at("square_pixel_values")), golden.at("square_logits"),
                kImageTolerance);
  }
}

TEST_CASE("PEFT's adapter of a ViT gives its logits, though its modules have other names") {
  const TensorMap golden = read_safetensors(golden_folder("vit") / "expected.safetensors");
  const std::shared_ptr<Model> model = image_classifier(golden_image_config("vit/adapter"));
  check_close(logits_for(*model, golden.at("sixteenths") / 16), golden.at("adapter/logits"),
              kImageTolerance);
}

TEST_CASE("a teacher takes the pixels that were made for its student") {
  const TensorMap golden = read_safetensors(golden_folder("vit") / "expected.safetensors");
  const tasks::Config config = golden_image_config("vit");
  const std::shared_ptr<Model> teacher = detail::with_converted_pixels(
      image_classifier(config), config.family->preprocessing({}),
      {.rescale_factor = 2.0 / 255, .mean = {0, 1, 2}, .std = {4, 4, 4}});
  // The teacher's own are (byte / 255 - 0.5) / 0.5.
  const at::Tensor doubled = (golden.at("sixteenths") / 16) + 1;
  check_close(logits_for(*teacher, (doubled - at::arange(3).view({3, 1, 1})) / 4),
              golden.at("logits"), kImageTolerance);
}

}  // namespace tactus::test
