#include "support/devices.h"
#include "tactus/optim/adam.h"
#include "tactus/optim/gradients.h"
#include "tactus/optim/muon.h"
#include "tactus/optim/sgd.h"

namespace tactus::test {
namespace {

TensorMap ones_named(const Strings& names, double gradient) {
  TensorMap parameters;
  for (const std::string& name : names) {
    parameters[name] = at::ones({1}).requires_grad_();
    parameters[name].mutable_grad() = at::full({1}, gradient);
  }
  return parameters;
}

}  // namespace

TEST_CASE("biases and LayerNorm get no decay, in any spelling") {
  const auto [name, expected] = GENERATE(table<std::string, double>({{"a.dense.weight", 0.9},
                                                                     {"embeddings.weight", 0.9},
                                                                     {"bias", 1},
                                                                     {"a.dense.bias", 1},
                                                                     {"a.LayerNorm.weight", 1},
                                                                     {"a.LayerNorm.gamma", 1},
                                                                     {"a.ln.gamma", 1},
                                                                     {"a.ln.beta", 1},
                                                                     {"a.layer_norm.weight", 1}}));
  CAPTURE(name);
  const TensorMap parameters = ones_named({name}, 0);
  AdamW optimizer({.lr = 0.5, .weight_decay = 0.2});
  optimizer.attach(parameters);
  optimizer.step(1, 1);
  CHECK_THAT(parameters.at(name).item<double>(), WithinAbs(expected, 1e-6));
}

TEST_CASE("the first matching group sets a parameter's rate and decay") {
  const TensorMap parameters = ones_named({"a.weight", "a.bias", "b.weight", "idle"}, 1);
  parameters.at("idle").mutable_grad().reset();
  AdamW optimizer(
      {.lr = 0.2, .weight_decay = 0, .groups = {{{"a.bias"}, {}, 1}, {{"a.*"}, 0.6, {}}}});
  optimizer.attach(parameters);
  // Adam's first step moves each weight by the rate.
  optimizer.step(0.5, 1);
  CHECK_THAT(parameters.at("b.weight").item<double>(), WithinAbs(0.9, 1e-6));
  CHECK_THAT(parameters.at("a.weight").item<double>(), WithinAbs(0.7, 1e-6));
  CHECK_THAT(parameters.at("a.bias").item<double>(), WithinAbs(0.8, 1e-6));
  CHECK(parameters.at("idle").item<double>() == 1);
  CHECK(optimizer.state().at("idle.step").item<int>() == 0);

  CHECK_THAT(input_error_of([&] { AdamW({.groups = {{{"c.*"}}}}).attach(parameters); }),
             ContainsSubstring("\"c.*\" matches no parameter"));
}

TEST_CASE_METHOD(OnEachDevice, "a step that the device skips changes no weight and no state") {
  const auto optimizer =
      GENERATE(as<std::shared_ptr<Optimizer>>(), std::make_shared<AdamW>(),
               std::make_shared<Adam>(AdamOptions{.weight_decay = 0.1, .bias_correction = false}),
               std::make_shared<Lamb>(), std::make_shared<Muon>(),
               std::make_shared<Sgd>(SgdOptions{.weight_decay = 0.1}),
               std::make_shared<Sgd>(SgdOptions{.momentum = 0, .nesterov = true}));
  const TensorMap parameters = {{"weight", at::ones({3, 5}, test_device())},
                                {"bias", at::ones({5}, test_device())}};
  optimizer->attach(parameters);
  REQUIRE(optimizer->can_step_on_device());
  const auto after_step = [&](double gradient) {
    for (const auto& [name, parameter] : parameters) {
      parameter.mutable_grad() = at::full_like(parameter, gradient);
    }
    const at::Tensor scale = at::full({}, gradient, at::device(test_device()).dtype(at::kDouble));
    optimizer->step_on_device(1, scale, ~scale.isfinite());
    TensorMap all = optimizer->state();
    all.insert(parameters.begin(), parameters.end());
    for (auto& [name, tensor] : all) tensor = tensor.clone();
    return all;
  };
  const TensorMap stepped = after_step(0.5);
  CHECK(stepped.at("weight").max().item<double>() < 1);
  CHECK(identical(after_step(std::numeric_limits<double>::quiet_NaN()), stepped));
}

TEST_CASE("scaling gradients is deferred but shows in the norm") {
  const TensorMap parameters = ones_named({"a", "b", "c", "d"}, 3);
  Gradients gradients(parameters);
  gradients.scale_by(0.5);
  CHECK(gradients.norm() == 3);
  CHECK(parameters.at("a").grad().item<double>() == 3);
  gradients.clear();
  CHECK(gradients.pending_scale() == 1);
  CHECK(gradients.norm() == 0);
}

TEST_CASE(
    "the latest norm follows the scale, and any gradient that is changed, replaced or dropped") {
  const TensorMap parameters = ones_named({"a", "b"}, 3);
  Gradients gradients(parameters);
  const auto latest = [&] { return gradients.latest_norm_on_device().item<double>(); };
  parameters.at("b").grad().fill_(4);
  CHECK(gradients.norm() == 5);
  gradients.scale_by(2);
  CHECK(latest() == 10);
  parameters.at("b").grad().zero_();
  CHECK(latest() == 6);
  parameters.at("a").mutable_grad() = at::ones({1});
  CHECK(latest() == 2);
  parameters.at("a").mutable_grad().reset();
  CHECK(latest() == 0);
}

}  // namespace tactus::test
