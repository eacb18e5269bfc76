#include "recipe/plan.h"
#include "support/toys.h"

// Mistakes in a user's own model or dataset.
namespace tactus::test {
namespace {

struct EditedPoints : Points {
  explicit EditedPoints(std::function<void(Batch&)> given) : Points(14), edit(std::move(given)) {}
  Batch load(std::span<const std::int64_t> indices) const override {
    Batch batch = Points::load(indices);
    edit(batch);
    return batch;
  }
  std::function<void(Batch&)> edit;
};

struct OtherLoss : Regression {
  using Loss = std::function<at::Tensor(const Batch&, const TensorMap&)>;
  explicit OtherLoss(Loss given) : compute(std::move(given)) {}
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    return {compute(batch, outputs)};
  }
  Loss compute;
};

void refuse_sample_5(const Batch& batch) {
  if (batch.at("index").eq(5).any().item<bool>()) throw std::runtime_error("unreadable");
}

TrainerSetup with_loss(OtherLoss::Loss loss) {
  TrainerSetup setup = toy_setup();
  setup.model = std::make_shared<OtherLoss>(std::move(loss));
  setup.train.shuffle = false;
  setup.run.device = Device::Cpu;
  return setup;
}

}  // namespace

TEST_CASE_METHOD(Workspace, "an error in a dataset names it, the batch and the sample") {
  TrainerSetup setup = toy_setup();
  setup.train.shuffle = false;
  setup.train.loader_threads = GENERATE(0, 2);
  const auto faulty = std::make_shared<EditedPoints>(refuse_sample_5);
  SECTION("in training") {
    setup.train_data = faulty;
    CHECK_THROWS_WITH(fit(setup),
                      "dataset \"EditedPoints\" failed at batch 2, on sample 5: unreadable");
  }
  SECTION("in evaluation") {
    setup.evaluators = {{.name = "held out", .data = faulty, .max_batches = 2}};
    CHECK_THROWS_WITH(fit(setup),
                      ContainsSubstring("at batch 2 of evaluator \"held out\", on sample 5:"));
  }
}

TEST_CASE_METHOD(Workspace, "an error in a model names it, the batch and any sample to blame") {
  CHECK_THROWS_WITH(fit(with_loss([](const Batch& batch, const TensorMap& outputs) {
                      refuse_sample_5(batch);
                      return outputs.at("y").sum();
                    })),
                    "model \"OtherLoss\" failed at batch 2 in loss(), on sample 5: unreadable");
  CHECK_THROWS_WITH(
      fit(with_loss([](const Batch&, const TensorMap& outputs) { return outputs.at("logits"); })),
      ContainsSubstring(
          "failed at batch 1 in loss(): it asked a map for a key that is not there") &&
          ContainsSubstring("the outputs have y"));
}

TEST_CASE_METHOD(Workspace, "a loss that reaches no parameter is an error, unless it is zero") {
  const bool has_graph = GENERATE(false, true);
  CHECK_THROWS_WITH(fit(with_loss([&](const Batch&, const TensorMap& outputs) {
                      return outputs.at("y").detach().requires_grad_(has_graph).square().sum();
                    })),
                    ContainsSubstring("the loss of batch 1 has no gradient"));
  CHECK_NOTHROW(fit(with_loss([](const Batch& batch, const TensorMap& outputs) {
    return batch.samples() == 2 ? at::zeros({}) : outputs.at("y").square().sum();
  })));
}

TEST_CASE_METHOD(Workspace, "a loss that is a mean is refused") {
  const int way = GENERATE(0, 1, 2);
  CHECK_THROWS_WITH(fit(with_loss([&](const Batch& batch, const TensorMap& outputs) {
                      const at::Tensor& y = outputs.at("y");
                      if (way == 0) return at::mse_loss(y, batch.at("y"));
                      if (way == 1) return y.square().mean();
                      return at::cross_entropy_loss(at::stack({y, -y}, 1), batch.at("index") % 2);
                    })),
                    ContainsSubstring("at batch 1 in loss(): it returned a mean"));
  CHECK_NOTHROW(fit(with_loss([](const Batch& batch, const TensorMap& outputs) {
    return at::mse_loss(outputs.at("y"), batch.at("y")) * batch.samples();
  })));
}

TEST_CASE_METHOD(Workspace, "a weight that is not registered is warned of, and an input is not") {
  const at::Tensor forgotten = at::ones({1}).requires_grad_();
  const auto warnings = [&](bool uses_it) {
    const TrainerSetup setup = with_loss([&](const Batch&, const TensorMap& outputs) {
      return (outputs.at("y") * (uses_it ? forgotten : at::ones({1}).requires_grad_())).sum();
    });
    log::set_level(log::Level::Warning);
    return log_of([&] { fit(setup); });
  };
  CHECK_THAT(warnings(true), ContainsSubstring("[1] that needs a gradient and is no parameter"));
  CHECK(warnings(false).empty());
}

TEST_CASE_METHOD(Workspace, "other data of the same size does not resume") {
  CHECK_THROWS(fit(with(saving_setup("run"), crash_at(Event::BATCH_END, 7))));
  TrainerSetup setup = saving_setup("run");
  const auto edited = [](double factor) {
    return std::make_shared<EditedPoints>([factor](Batch& batch) {
      batch.at("y").mul_(at::where(batch.at("index").eq(9), factor, 1.0));
    });
  };
  SECTION("one changed number is noticed") {
    setup.train_data = edited(1.1);
    CHECK_THAT(input_error_of([&] { fit(setup); }),
               ContainsSubstring("changed: the training data."));
  }
  SECTION("another processor's rounding is not") {
    setup.train_data = edited(1 + 2e-7);
    CHECK(Trainer(setup).state().timestamp().batch == 4);
  }
  SECTION("a dataset that never repeats itself is warned of") {
    setup.train_data = std::make_shared<EditedPoints>(
        [calls = 0](Batch& batch) mutable { batch.at("y").add_(++calls); });
    log::set_level(log::Level::Warning);
    CHECK_THAT(log_of([&] { CHECK(Trainer(setup).state().timestamp().batch == 4); }),
               ContainsSubstring("loads the same samples differently each time"));
  }
}

TEST_CASE_METHOD(Workspace, "a dataset may be as large as an index allows") {
  struct Boundless : Dataset {
    std::int64_t size() const override { return INT64_MAX; }
    std::int64_t tokens_in(std::int64_t /*index*/) const override { return 2; }
    Batch load(std::span<const std::int64_t> indices) const override {
      const at::Tensor x = at::rand({std::ssize(indices), 3});
      return {.per_sample = {{"x", x}, {"y", x.sum(1)}}};
    }
  };
  TrainerSetup setup = saving_setup("run");
  setup.train_data = std::make_shared<Boundless>();
  setup.evaluators.clear();
  setup.train.batch_size = GENERATE(BatchSize(4), BatchSize::tokens(8));
  Trainer trainer(setup);
  CHECK_THAT(detail::Plan(trainer.state().progress(), *setup.train_data).data(),
             ContainsSubstring("9,223,372,036,854,775,807 samples, about "));
  trainer.fit();
  CHECK(trainer.state().timestamp().sample == 40);
}

}  // namespace tactus::test
