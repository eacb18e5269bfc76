#include "tactus/train/module_files.h"

#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/linear.h>
#include <torch/serialize.h>

#include "support/tensors.h"
#include "support/toys.h"
#include "tactus/algorithms/ema.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

struct PlainNetwork : torch::nn::Module {
  at::Tensor forward(const at::Tensor& x) {
    return linear(dropout(norm(x))).mv(tied).sum().expand({x.size(0)});
  }

  torch::nn::BatchNorm1d norm = register_module("norm", torch::nn::BatchNorm1d(3));
  torch::nn::Dropout dropout = register_module("dropout", torch::nn::Dropout(0.1));
  torch::nn::Linear linear = register_module("linear", torch::nn::Linear(3, 3));
  at::Tensor tied = register_parameter("tied", linear->bias);
};

struct AroundPlainNetwork : Model {
  TensorMap forward(const Batch& batch) override {
    return {{"y", network->forward(batch.at("x"))}};
  }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    return {(outputs.at("y") - batch.at("y")).square().sum()};
  }

  std::shared_ptr<PlainNetwork> network =
      register_module("network", std::make_shared<PlainNetwork>());
};

}  // namespace

TEST_CASE_METHOD(Workspace, "a trained module reaches torch::load, with its averaged weights") {
  const auto model = std::make_shared<AroundPlainNetwork>();
  TrainerSetup setup = saving_setup("run");
  setup.model = model;
  setup.algorithms = {std::make_shared<Ema>(Ema::Options{.half_life = "3ba"})};
  Trainer trainer(setup);
  trainer.fit();
  save_module(trainer, *model->network, "network.pt");
  CHECK_THAT(input_error_of([&] { save_module(trainer, PlainNetwork(), "other.pt"); }),
             ContainsSubstring("no part of the Trainer's model"));
  trainer.close();
  const TensorMap averaged = read_safetensors("run/checkpoints/latest/model.safetensors");
  REQUIRE_FALSE(identical(averaged, model->weights()));

  AroundPlainNetwork fresh;
  SECTION("from the Trainer") { torch::load(fresh.network, "network.pt", at::kCPU); }
  SECTION("from a run") { load_module(*fresh.network, "run", "network"); }
  SECTION("from a checkpoint") { load_module(fresh, "run/checkpoints/checkpoint-10"); }
  CHECK(identical(fresh.weights(), averaged));
}

TEST_CASE_METHOD(Workspace, "a checkpoint that does not fit a module is refused") {
  fit(saving_setup("run"));
  Regression wider(5);
  CHECK_THAT(input_error_of([&] { load_module(wider, "run"); }),
             ContainsSubstring("of another shape: hidden"));
  CHECK(identical(wider.weights(), Regression(5).weights()));
  CHECK_THAT(input_error_of([&] { load_module(wider, "run", "net"); }),
             ContainsSubstring("missing: net.bias"));
  CHECK_THAT(input_error_of([&] { load_module(wider, "nowhere"); }), ContainsSubstring("nowhere"));
}

}  // namespace tactus::test
