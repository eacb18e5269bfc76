#include "support/plain_modules.h"

#include <torch/csrc/autograd/autograd.h>

#include "support/toys.h"
#include "tactus/weights/safetensors.h"
// After those, for their order of LibTorch and Catch2.
#include "support/program.h"

namespace tactus::test {

TEST_CASE_METHOD(Workspace, "LibTorch's dropout does not depend on the microbatch size") {
  const auto trained = [](MicrobatchSize size, int seed) {
    TrainerSetup setup = plain_setup(std::make_shared<NormedNetwork>(false));
    setup.train.microbatch_size = size;
    setup.train.shuffle = false;
    setup.run.seed = seed;
    return fit(setup);
  };
  const TensorMap whole = trained({}, 1);
  for (const int size : {1, 4}) check_all_close(trained(size, 1), whole, 1e-5);
  CHECK_FALSE(trained({}, 2).at("mixer").allclose(whole.at("mixer"), 1e-3, 1e-4));
}

TEST_CASE_METHOD(Workspace,
                 "that dropout has its rate, a new mask each time, and a second derivative") {
  struct Probe : Regression {
    TensorMap forward(const Batch& batch) override {
      const at::Tensor x = at::ones({batch.samples(), 5000}, at::kDouble).requires_grad_();
      for (int use = 0; use < 2; ++use) dropped.push_back(at::dropout(x, 0.3, true));
      const at::Tensor slope =
          torch::autograd::grad({dropped.back().square().sum()}, {x}, {}, true, true)[0];
      curvature = torch::autograd::grad({slope.sum()}, {x})[0];
      return Regression::forward(batch);
    }
    std::vector<at::Tensor> dropped;
    at::Tensor curvature;
  };
  const auto probe = std::make_shared<Probe>();
  fit({.model = probe,
       .train_data = std::make_shared<Points>(4),
       .run = {.device = Device::Cpu},
       .train = {.max_duration = "2ba"}});
  const at::Tensor is_dropped = at::cat(probe->dropped).eq(0).to(at::kDouble);
  CHECK_THAT(is_dropped.mean().item<double>(), WithinAbs(0.3, 0.01));
  CHECK_THAT(probe->dropped[0].max().item<double>(), WithinRel(1 / 0.7, 1e-6));
  CHECK((is_dropped.corrcoef() - at::eye(16)).abs().max().item<double>() < 0.07);
  check_close(probe->curvature, 2 * probe->dropped.back().square(), 1e-12);
}

TEST_CASE_METHOD(Workspace, "a batch with batch norm is only split if that is asked for") {
  struct Greedy : NormedNetwork {
    explicit Greedy(bool is_early) : NormedNetwork(true), early(is_early) {}
    TensorMap forward(const Batch& batch) override {
      TORCH_CHECK_WITH(OutOfMemoryError, batch.samples() <= 5 || !early, "too many");
      TensorMap outputs = NormedNetwork::forward(batch);
      TORCH_CHECK_WITH(OutOfMemoryError, batch.samples() <= 5, "too many");
      return outputs;
    }
    bool early;
  };
  const bool early = GENERATE(false, true);
  TrainerSetup setup = plain_setup(std::make_shared<Greedy>(early));
  SECTION("by default") {
    CHECK_THROWS_WITH(fit(setup), ContainsSubstring("out of memory with 9 samples at once, and "
                                                    "splitting them would change the statistics"));
  }
  SECTION("with a size") {
    setup.train.microbatch_size = 5;
    CHECK_NOTHROW(fit(setup));
  }
  SECTION("with its norms frozen") {
    CHECK_NOTHROW(fit(with(setup, at_event(Event::FIT_START, 0, [](const State&, Control& control) {
                             control.hold_in_eval_mode("*at*");
                           }))));
  }
}

TEST_CASE_METHOD(Workspace, "a module that the host has used between two parts trains as before") {
  const auto network = std::make_shared<NormedNetwork>(true);
  Trainer trainer(plain_setup(network));
  while (!trainer.fit("1ba").finished) network->spatial->eval();
  CHECK(identical(network->weights(), fit(plain_setup(std::make_shared<NormedNetwork>(true)))));
}

// Three processes have one sample or none of an epoch's last batch.
TEST_CASE_METHOD(Workspace,
                 "processes share batch norm, so their number changes only the rounding") {
  for (const std::string processes : {"1", "3"}) {
    const Outcome outcome = Program({processes}, "normed").finish();
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
  }
  for (const std::string name : {"plain", "zero", "contrasting", "choosy"}) {
    CAPTURE(name);
    check_all_close(read_safetensors(name + "-3"), read_safetensors(name + "-1"), 1e-4, 1e-6);
  }
}

}  // namespace tactus::test
