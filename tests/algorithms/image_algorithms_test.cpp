#include "support/images.h"
#include "support/jobs.h"
#include "support/recipes.h"
#include "tactus/algorithms/progressive_resizing.h"
#include "tactus/algorithms/sample_mixing.h"

namespace tactus::test {
namespace {

/// Image i is all of the value i, and is of class i % 3.
class Swatches : public Dataset {
 public:
  std::int64_t size() const override { return 12; }
  Batch load(std::span<const std::int64_t> indices) const override {
    const at::Tensor index = at::tensor(at::IntArrayRef(indices.data(), indices.size()));
    const at::Tensor pixels = index.to(at::kFloat).view({-1, 1, 1, 1}).repeat({1, 1, 32, 24});
    return {.per_sample = {{"pixel_values", pixels}, {"labels", index % 3}, {"index", index}}};
  }
};

/// It knows nothing of mixing.
class SwatchModel : public Model {
 public:
  TensorMap forward(const Batch& batch) override {
    return {{"logits", batch.at("pixel_values").mean({1, 2, 3}).outer(weight_).sin()}};
  }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    return {
        at::cross_entropy_loss(outputs.at("logits"), batch.at("labels"), {}, at::Reduction::Sum)};
  }

 private:
  at::Tensor weight_ = register_parameter("weight", at::tensor({0.3F, -0.2F, 0.9F}));
};

TrainerSetup swatch_setup(std::shared_ptr<Algorithm> algorithm, std::int64_t steps) {
  TrainerSetup setup = toy_setup();
  setup.model = std::make_shared<SwatchModel>();
  setup.train_data = std::make_shared<Swatches>();
  setup.evaluators.clear();
  setup.algorithms = {std::move(algorithm)};
  setup.train.max_duration = Time::parse(std::format("{}ba", steps));
  return setup;
}

// The share that each sample has kept of itself.
double own_share_in(const Batch& batch) {
  const at::Tensor own = batch.at("index").to(at::kDouble);
  const at::Tensor partner = own.roll(1);
  const at::Tensor shares = (batch.at("pixel_values").mean({1, 2, 3}) - partner) / (own - partner);
  CHECK(shares.std().item<double>() < 1e-5);
  return shares[0].item<double>();
}

}  // namespace

TEST_CASE("mixing gives the loss of torchvision's soft labels, in any microbatches") {
  const bool cuts = GENERATE(false, true);
  TrainerSetup setup = swatch_setup(cuts ? std::shared_ptr<Algorithm>(std::make_shared<CutMix>())
                                         : std::make_shared<MixUp>(MixUpOptions{.alpha = 2}),
                                    6);
  setup.train.microbatch_size = GENERATE(1, 3);
  const std::shared_ptr<Model> model = setup.model;
  double expected = 0;
  setup = with(
      setup, at_event(Event::BATCH_START, -1, [&](const State& state, Control&) {
        const Batch& batch = state.batch();
        const double share = own_share_in(batch);
        const at::Tensor hard = at::one_hot(batch.at("labels"), 3).to(at::kFloat);
        const at::Tensor soft = (share * hard) + ((1 - share) * hard.roll(1, 0));
        expected = at::cross_entropy_loss(model->forward(batch).at("logits"), soft).item<double>();
        CHECK(batch.at("pixel_values").equal(batch.at("pixel_values").round()) == cuts);
      }));
  fit(with(setup, at_event(Event::BATCH_END, -1, [&](const State& state, Control&) {
             CHECK_THAT(state.loss(), WithinAbs(expected, 1e-5));
           })));
}

TEST_CASE("the shares of mixing have their distributions") {
  const auto shares_of = [](std::shared_ptr<Algorithm> algorithm) {
    std::vector<double> shares;
    fit(with(swatch_setup(std::move(algorithm), 300),
             at_event(Event::BATCH_START, -1, [&](const State& state, Control&) {
               shares.push_back(own_share_in(state.batch()));
             })));
    return at::tensor(shares);
  };
  // Beta(a, a) has the variance 1 / (8a + 4).
  CHECK_THAT(shares_of(std::make_shared<MixUp>()).var().item<double>(), WithinAbs(1 / 5.6, 0.015));
  // torchvision's CutMix on such images, over 20,000 draws.
  CHECK_THAT(shares_of(std::make_shared<CutMix>()).mean().item<double>(), WithinAbs(0.705, 0.035));
  const at::Tensor seldom =
      shares_of(std::make_shared<MixUp>(MixUpOptions{.alpha = 5, .mixing = {.probability = 0.25}}));
  CHECK_THAT(seldom.lt(0.999).mean(at::kDouble).item<double>(), WithinAbs(0.25, 0.07));
  const at::Tensor both = shares_of(std::make_shared<CutMix>(CutMixOptions{.mixup_alpha = 1000}));
  CHECK_THAT(both.mean().item<double>(), WithinAbs((0.705 + 0.5) / 2, 0.035));
}

TEST_CASE_METHOD(Project, "mixing does not depend on the processes, even if one has no sample") {
  const Strings work =
      image_assignments() +
      Strings{"model=",
              "model={type='classifier', family='vit', image_size=16, patch_size=8, "
              "num_hidden_layers=1, hidden_size=16, num_attention_heads=2, "
              "intermediate_size=16}",
              "algorithms.cutmix.mixup_alpha=1", "train.max_duration=6ba"};
  fit(Assembled(work).setup);
  train_on(3, work + Strings{"run.dir=three"});
  const std::map<std::int64_t, double> shared = logged("three", "loss");
  REQUIRE(shared.size() == 6);
  for (const auto& [batch, loss] : logged("run", "loss")) {
    CHECK_THAT(shared.at(batch), WithinAbs(loss, 1e-4));
  }
}

TEST_CASE_METHOD(Project, "mixing and distillation give one loss in either order") {
  const Strings work = image_assignments() + Strings{"train.max_duration=2ba"};
  fit(Assembled(work + Strings{"run.dir=teacher"}).setup);
  const std::string mixup = "algorithms.mixup.alpha=5";
  const std::string distillation = "algorithms.distillation.teacher=teacher";
  fit(Assembled(work + Strings{"run.dir=one", mixup, distillation}).setup);
  fit(Assembled(work + Strings{"run.dir=other", distillation, mixup}).setup);
  CHECK(logged("one", "loss") == logged("other", "loss"));
}

TEST_CASE_METHOD(Project, "mixing refuses a second mixer, and a model without its input") {
  CHECK_THAT(
      input_error_of([] {
        Assembled(image_assignments() + Strings{"algorithms.mixup={}", "algorithms.cutmix={}"});
      }),
      ContainsSubstring("cutmix with mixup_alpha does both"));
  CHECK_THROWS_WITH(fit(Assembled({"algorithms.mixup={}"}).setup),
                    ContainsSubstring(R"(no tensor "pixel_values")"));
}

TEST_CASE_METHOD(Project, "images grow on Composer's schedule, whoever makes them small") {
  const bool is_bundled = GENERATE(false, true);
  const Assembled built(image_assignments() +
                        Strings{"algorithms.progressive_resizing={}", "train.max_duration=10ba"});
  TrainerSetup setup =
      is_bundled ? built.setup : swatch_setup(std::make_shared<ProgressiveResizing>(), 10);
  Batches heights;
  setup = with(setup, at_event(Event::BATCH_START, -1, [&](const State& state, Control&) {
                 heights.push_back(state.batch().at("pixel_values").size(2));
               }));
  fit(with(setup, at_event(Event::EVAL_BATCH_START, -1, [&](const State& state, Control&) {
             CHECK(state.batch().at("pixel_values").size(2) == 32);
           })));
  CHECK(heights == Batches{16, 16, 16, 16, 16, 16, 20, 28, 32, 32});
}

}  // namespace tactus::test
