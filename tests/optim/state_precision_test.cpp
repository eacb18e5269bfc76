#include "support/recipes.h"

#include <regex>

#include "config/toml.h"
#include "device/test_device.h"
#include "distributed/partition.h"
#include "recipe/recipe_difference.h"
#include "support/lazy_optimizer.h"
#include "tactus/optim/alternating.h"
#include "tactus/optim/gradients.h"
#include "tactus/optim/muon.h"
#include "tactus/optim/sgd.h"
#include "tactus/weights/weight_matching.h"

namespace tactus::test {
namespace {

std::shared_ptr<Optimizer> bundled_optimizer(const std::string& name, StatePrecision precision) {
  const auto made = [&]<class Type>(std::type_identity<Type>, Type::Options options) {
    options.lr = 0.02;
    options.weight_decay = name == "decoupled_adamw" ? 0.01 : 0.5;
    options.state_precision = precision;
    return std::make_shared<Type>(options);
  };
  if (name == "adam") return made(std::type_identity<Adam>(), {.bias_correction = false});
  if (name == "decoupled_adamw") return made(std::type_identity<DecoupledAdamW>(), {});
  if (name == "lamb") return made(std::type_identity<Lamb>(), {});
  if (name == "sgd") return made(std::type_identity<Sgd>(), {});
  if (name == "nesterov") return made(std::type_identity<Sgd>(), {.nesterov = true});
  if (name == "muon") {
    return made(std::type_identity<Muon>(), {.ns_precision = MuonOptions::IterationType::Fp32});
  }
  return made(std::type_identity<AdamW>(), {});
}

std::string any_bundled_optimizer() {
  return GENERATE("adamw", "adam", "decoupled_adamw", "lamb", "sgd", "nesterov", "muon");
}

void step_as_a_trainer_would(Optimizer& optimizer, double scale, c10::Device device) {
  if (ops::is_gpu(device)) {
    const at::Tensor factor = at::full({}, scale, at::device(device).dtype(at::kDouble));
    optimizer.step_on_device(1, factor, factor.isnan());
  } else if (!std::isnan(scale)) {
    optimizer.step(1, scale);
  }
}

// Its loss is the sum of its weights, for each sample.
class SummedWeights : public Model {
 public:
  TensorMap forward(const Batch& /*batch*/) override { return {}; }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& /*outputs*/) override {
    return {weight.to(at::kFloat).sum() * batch.samples()};
  }

  at::Tensor weight = register_parameter("weight", at::zeros({20, 20}, at::kBFloat16));
};

}  // namespace

TEST_CASE_METHOD(OnEachDevice, "in bf16, each optimizer moves weights as it does in fp32") {
  const std::string name = any_bundled_optimizer();
  const auto movement = [&](StatePrecision precision, at::ScalarType type) {
    at::manual_seed(0);
    const auto drawn = [](at::IntArrayRef shape, at::ScalarType as) {
      return at::randn(shape).to(at::kBFloat16).to(test_device(), as);
    };
    const TensorMap parameters = {{"weight", drawn({24, 9}, type) / 8},
                                  {"embedding", drawn({5, 16}, type) / 8},
                                  {"bias", drawn({9}, at::kFloat) / 8}};
    TensorMap moved = detail::detached_copy(parameters);
    const std::shared_ptr<Optimizer> optimizer = bundled_optimizer(name, precision);
    optimizer->attach(parameters);
    for (const double scale : {0.5, 2.0, kNaN, 0.25, 1.0}) {
      for (const auto& [key, parameter] : parameters) {
        parameter.mutable_grad() = drawn(parameter.sizes(), parameter.scalar_type());
      }
      step_as_a_trainer_would(*optimizer, scale, test_device());
    }
    for (const auto& [key, tensor] : optimizer->state()) {
      const bool is_narrow = precision == StatePrecision::Bf16 && !key.ends_with(".step");
      CHECK(tensor.scalar_type() == (is_narrow ? at::kBFloat16 : at::kFloat));
    }
    for (auto& [key, start] : moved) start = parameters.at(key).to(at::kCPU, at::kDouble) - start;
    return moved;
  };
  CAPTURE(name);
  const TensorMap expected = movement(StatePrecision::Fp32, at::kFloat);
  check_all_close(movement(StatePrecision::Bf16, at::kFloat), expected, 0.01);
  // Each step's rounding of a weight is about 0.3% of it, and the least movement is 5%.
  check_all_close(movement(StatePrecision::Bf16, at::kBFloat16), expected, 0.15);
  check_all_close(movement(StatePrecision::Fp32, at::kBFloat16), expected, 0.15);
}

TEST_CASE_METHOD(OnEachDevice, "a skipped step changes no weight and no state in bf16") {
  const std::shared_ptr<Optimizer> optimizer =
      bundled_optimizer(any_bundled_optimizer(), StatePrecision::Bf16);
  const at::Tensor weight = at::randn({6, 8}).to(test_device(), at::kBFloat16);
  optimizer->attach({{"weight", weight}});
  const auto after_step = [&](double gradient) {
    weight.mutable_grad() = at::full_like(weight, gradient);
    const at::Tensor scale = at::full({}, gradient, at::device(test_device()).dtype(at::kDouble));
    optimizer->step_on_device(1, scale, scale.isnan());
    TensorMap all = optimizer->state();
    all["weight"] = weight;
    return detail::detached_copy(all);
  };
  const TensorMap stepped = after_step(0.5);
  CHECK(weight.grad().eq(0.25).all().item<bool>());
  CHECK(identical(after_step(kNaN), stepped));
}

TEST_CASE("updates and decays far below bf16's resolution add up") {
  const at::Tensor weight = at::ones({64, 64}, at::kBFloat16);
  AdamW optimizer({.lr = 1e-4, .weight_decay = 0, .state_precision = StatePrecision::Bf16});
  optimizer.attach({{"weight", weight}});
  const auto mean_after = [&](double gradient, const at::Tensor& tensor) {
    weight.mutable_grad() = at::full_like(weight, gradient);
    for (int step = 0; step < 1000; ++step) optimizer.step(1, 1);
    return tensor.to(at::kDouble).mean().item<double>();
  };
  CHECK_THAT(1 - mean_after(1, weight), WithinRel(0.1, 0.02));
  // Rounding to the nearest would have the variance stop at a quarter, and never fall.
  const at::Tensor variance = optimizer.state().at("weight.exp_avg_sq");
  const double kept = std::pow(0.999, 1000);
  CHECK_THAT(variance.to(at::kDouble).mean().item<double>(), WithinRel(1 - kept, 0.005));
  CHECK_THAT(mean_after(0, variance), WithinRel((1 - kept) * kept, 0.005));
}

TEST_CASE_METHOD(OnEachDevice, "a part of a parameter is rounded as it would be in the whole") {
  const at::Tensor start = at::randn({12, 24}).to(test_device(), at::kBFloat16);
  const auto stepped = [&](const std::string& name, const detail::Partition& partition) {
    const at::Tensor weight = partition.part_of(name, start, test_device());
    weight.mutable_grad() = weight.cos();
    AdamW optimizer({.state_precision = StatePrecision::Bf16});
    optimizer.set_partition(partition);
    optimizer.attach({{name, weight}});
    for (int step = 0; step < 3; ++step) step_as_a_trainer_would(optimizer, 0.3, test_device());
    return at::stack({weight, optimizer.state().at(name + ".exp_avg_sq")});
  };
  const at::Tensor whole = stepped("weight", {});
  CHECK_FALSE(stepped("another", {}).equal(whole));

  const detail::Layout rows = detail::Layout(start.sizes()).narrowed(0, {{1, 3}, {7, 5}});
  for (const detail::Layout& layout : {rows, rows.narrowed(1, {{2, 5}, {12, 11}})}) {
    detail::Partition partition;
    partition.add("weight", layout);
    const at::Tensor part = stepped("weight", partition);
    for (const std::int64_t i : {0, 1}) {
      CHECK(part[i].equal(partition.part_of("weight", whole[i], test_device())));
    }
  }
}

TEST_CASE_METHOD(OnEachDevice,
                 "the norm of bf16 gradients and their scale are not rounded to bf16") {
  const ops::GraphScope own_kernel(GENERATE(false, true));
  const TensorMap parameters = {{"a", at::zeros({301, 7}, test_device()).to(at::kBFloat16)},
                                {"b", at::zeros({7}, test_device())},
                                {"c", at::zeros({9, 9}, test_device()).to(at::kBFloat16)}};
  at::manual_seed(0);
  double squares = 0;
  for (const auto& [name, parameter] : parameters) {
    parameter.mutable_grad() = at::randn_like(parameter);
    squares += parameter.grad().to(at::kDouble).square().sum().item<double>();
  }
  Gradients gradients(parameters);
  CHECK_THAT(gradients.norm(), WithinRel(std::sqrt(squares), 1e-6));

  // In bf16 it would be 0.5.
  const double scale = 0.5 + 0x1p-9;
  const at::Tensor& gradient = parameters.at("a").grad();
  const at::Tensor product = gradient.to(at::kFloat) * scale;
  gradients.scale_by(scale);
  gradients.edit_elements([](const at::Tensor&) {});
  CHECK(gradient.equal(product.to(at::kBFloat16)));
}

TEST_CASE_METHOD(OnEachDevice, "a bf16 gradient keeps growing over hundreds of microbatches") {
  const auto model = std::make_shared<SummedWeights>();
  double mean = 0;
  fit({.model = model,
       .train_data = std::make_shared<Points>(512),
       .optimizer = std::make_shared<Sgd>(),
       .callbacks = {at_event(Event::AFTER_TRAIN_BATCH, -1,
                              [&](const State&, Control&) {
                                mean = model->weight.grad().to(at::kDouble).mean().item<double>();
                              })},
       .run = test_run(),
       .train = {.max_duration = "1ba", .batch_size = 512, .microbatch_size = 1}});
  // Rounding to the nearest stops at a half.
  CHECK_THAT(mean, WithinAbs(1, 0.01));
}

TEST_CASE_METHOD(Workspace, "a model's own bf16 parameters get a warning from other optimizers") {
  const auto log_with = [](const std::shared_ptr<Optimizer>& optimizer) {
    TrainerSetup setup = toy_setup();
    setup.model = std::make_shared<SummedWeights>();
    setup.optimizer = optimizer;
    log::set_level(log::Level::Warning);
    return log_of([&] { fit(setup); });
  };
  const auto warning = ContainsSubstring("parameters in bf16 are lost: weight");
  CHECK_THAT(log_with(std::make_shared<LazyMomentum>()), warning);
  CHECK_THAT(log_with(std::make_shared<AdamW>()), !warning);
}

TEST_CASE_METHOD(Workspace, "a resumed run may change the precision of the state") {
  const bool narrows = GENERATE(false, true);
  const auto setup_with = [](bool bf16) {
    TrainerSetup setup = saving_setup("run");
    setup.optimizer =
        bundled_optimizer("adamw", bf16 ? StatePrecision::Bf16 : StatePrecision::Fp32);
    return setup;
  };
  const TrainerSetup first = setup_with(!narrows);
  fit(first);
  TrainerSetup second = setup_with(narrows);
  second.train.max_duration = "11ba";
  TensorMap loaded;
  fit(with(second, at_event(Event::BATCH_START, 10, [&](const State&, Control&) {
             loaded = detail::detached_copy(second.optimizer->state());
           })));
  TensorMap expected = first.optimizer->state();
  for (auto& [name, tensor] : expected) {
    if (!name.ends_with(".step")) tensor = tensor.to(narrows ? at::kBFloat16 : at::kFloat);
  }
  CHECK(identical(loaded, expected));
}

TEST_CASE_METHOD(Project, "a stored recipe that names no state precision had fp32") {
  const auto [optimizer, narrowing] = GENERATE(table<std::string, std::string>(
      {{"optimizer={type='sgd'}", "optimizer.state_precision=bf16"},
       {"optimizer={type='alternating', turns=[{name='all', match='*'}]}",
        "optimizer.turns.0.state_precision=bf16"}}));
  const auto changes_with = [&](const Strings& assignments) {
    const Assembled now(assignments);
    const std::regex key(R"((, )?state_precision = "\w+")");
    write("saved.toml", std::regex_replace(detail::to_toml(now.recipe.resolved()), key, ""));
    return detail::compare_with_saved(now.recipe, "saved.toml").decisive;
  };
  CHECK(changes_with({"optimizer=", optimizer}).empty());
  CHECK(changes_with({"optimizer=", optimizer, narrowing}).size() == 1);
}

TEST_CASE("turns share a state precision, and update bf16 only if each of them can") {
  AlternatingOptimizer turns(AlternatingOptions{.turns = {{"one", {"a"}}, {"two", {"b"}}},
                                                .state_precision = StatePrecision::Bf16});
  turns.attach({{"a", at::ones({2})}, {"b", at::ones({2})}});
  CHECK(turns.state().at("b.two/exp_avg").scalar_type() == at::kBFloat16);
  CHECK(turns.can_update_bf16());
  CHECK_FALSE(AlternatingOptimizer({{"one", {"a"}, std::make_shared<AdamW>()},
                                    {"two", {"b"}, std::make_shared<LazyMomentum>()}})
                  .can_update_bf16());
}

#if !TACTUS_CUDA
TEST_CASE("a clipped step in bf16 makes no wait, and AdamW's takes no memory beside its state") {
  TestDevice gpu;
  const std::string name = any_bundled_optimizer();
  CAPTURE(name);
  const at::Tensor weight = at::ones({64, 512}, at::device(gpu.device()).dtype(at::kBFloat16));
  weight.mutable_grad() = at::ones_like(weight);
  const std::shared_ptr<Optimizer> optimizer = bundled_optimizer(name, StatePrecision::Bf16);
  optimizer->attach({{"weight", weight}});
  constexpr std::int64_t kScalars = 8192;
  CHECK(gpu.bytes() <= (8 * weight.numel()) + kScalars);

  gpu.take_traffic();
  gpu.reset_peak();
  const at::Tensor norm = Gradients({{"weight", weight}}).norm_on_device();
  optimizer->step_on_device(1, norm.reciprocal(), norm.isnan());
  CHECK(gpu.take_traffic().waits == 0);
  const std::int64_t descent = name == "lamb" ? 2 * weight.numel() : 0;
  if (name != "muon") CHECK(gpu.peak_bytes() - gpu.bytes() <= descent + kScalars);
  CHECK(weight.to(at::kCPU, at::kFloat).mean().item<double>() < 1);
}
#endif

}  // namespace tactus::test
