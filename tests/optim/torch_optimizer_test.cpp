#include "tactus/optim/torch_optimizer.h"

#include <torch/optim.h>

#include "support/lazy_optimizer.h"
#include "support/tensors.h"
#include "support/toys.h"
#include "tactus/optim/gradients.h"

namespace tactus::test {
namespace {

namespace optim = torch::optim;

// A subclass as users write them, with its state in members.
class SignDescent : public optim::Optimizer {
 public:
  SignDescent(const std::vector<at::Tensor>& parameters, bool saves_all)
      : Optimizer(parameters, std::make_unique<optim::SGDOptions>(0.01)), saves_all_(saves_all) {}

  at::Tensor step(LossClosure /*closure*/) override {
    decay_ *= 0.9;
    const std::vector<at::Tensor>& parameters = param_groups_[0].params();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (i == means_.size()) means_.push_back(at::zeros_like(parameters[i]));
      means_[i].lerp_(parameters[i].grad(), 0.5);
      parameters[i].detach().sub_(means_[i].sign(), param_groups_[0].options().get_lr() * decay_);
    }
    return {};
  }
  void save(torch::serialize::OutputArchive& archive) const override {
    optim::serialize(archive, "means", means_);
    if (saves_all_) archive.write("decay", c10::IValue(decay_));
  }
  void load(torch::serialize::InputArchive& archive) override {
    optim::serialize(archive, "means", means_);
    if (c10::IValue decay; archive.try_read("decay", decay)) decay_ = decay.toDouble();
  }

 private:
  bool saves_all_;
  double decay_ = 1;
  std::vector<at::Tensor> means_;
};

template <class T, class Options>
TorchOptimizer::Factory factory_of(const Options& options) {
  return [options](const TensorMap& all) {
    return std::make_shared<T>(parameters_matching(all, {"*"}), options);
  };
}

std::shared_ptr<optim::Optimizer> adamw_in_groups(const TensorMap& all) {
  return std::make_shared<optim::AdamW>(
      std::vector<optim::OptimizerParamGroup>{
          {parameters_matching(all, {"*"}, {"bias"})},
          {parameters_matching(all, {"bias"}), std::make_unique<optim::AdamWOptions>(0.2)}},
      optim::AdamWOptions(0.05));
}

std::map<std::string, TorchOptimizer::Factory> torch_factories() {
  return {{"SGD", factory_of<optim::SGD>(optim::SGDOptions(0.05).momentum(0.9).dampening(0.3))},
          {"plain SGD", factory_of<optim::SGD>(optim::SGDOptions(0.05))},
          {"Adam", factory_of<optim::Adam>(optim::AdamOptions(0.05).amsgrad(true))},
          {"AdamW in groups", adamw_in_groups},
          {"RMSprop",
           factory_of<optim::RMSprop>(optim::RMSpropOptions(0.01).centered(true).momentum(0.5))},
          {"Adagrad", factory_of<optim::Adagrad>(optim::AdagradOptions(0.1).lr_decay(0.1))},
          {"a subclass", factory_of<SignDescent>(true)}};
}

Strings torch_factory_names() {
  Strings names;
  for (const auto& [name, factory] : torch_factories()) names.push_back(name);
  return names;
}

TrainerSetup stepped_by(std::shared_ptr<Optimizer> optimizer, TrainerSetup setup = toy_setup()) {
  setup.optimizer = std::move(optimizer);
  return setup;
}

using OptimizerMaker = std::function<std::shared_ptr<Optimizer>()>;

void check_optimizer_resumes(const OptimizerMaker& make) {
  const TensorMap unbroken = fit(stepped_by(make(), saving_setup("whole")));
  CHECK_THROWS_WITH(
      fit(with(stepped_by(make(), saving_setup("broken")), crash_at(Event::BATCH_END, 6))),
      ContainsSubstring("crash"));
  Trainer resumed(stepped_by(make(), saving_setup("broken")));
  REQUIRE(resumed.state().timestamp().batch == 4);
  resumed.fit();
  resumed.close();
  CHECK(identical(resumed.state().model().weights(), unbroken));
  const fs::path file = "checkpoints/latest/optimizer.safetensors";
  CHECK((contents_of("broken" / file) == contents_of("whole" / file)));
}

// Its state is of another form in each step.
class GrowingHistory : public LazyMomentum {
 public:
  explicit GrowingHistory(bool loads) : loads_(loads) {}
  void step(double lr_factor, double gradient_scale) override {
    at::Tensor& norms = state_.try_emplace("norms", at::zeros({0})).first->second;
    norms = at::cat({norms, parameters_.at("hidden").grad().norm().cpu().view({1})});
    LazyMomentum::step(lr_factor, gradient_scale / norms.mean().item<double>());
  }
  bool can_load_state() const override { return loads_; }
  void load_state(const TensorMap& stored) override {
    state_ = stored;
    for (auto& [name, tensor] : state_) {
      if (name != "norms") tensor = tensor.to(parameters_.at("hidden").device());
    }
  }

 private:
  bool loads_;
};

}  // namespace

TEST_CASE("a torch::optim optimizer takes a plain loop's steps, with the schedule and clipping") {
  const std::string name = GENERATE(from_range(torch_factory_names()));
  CAPTURE(name);
  const TorchOptimizer::Factory factory = torch_factories().at(name);
  const auto model = std::make_shared<Regression>();
  model->noisy = false;
  TrainerSetup setup = stepped_by(std::make_shared<TorchOptimizer>(factory));
  setup.model = model;
  setup.run.device = Device::Cpu;
  setup.algorithms = {std::make_shared<Meddler>(
      Event::AFTER_TRAIN_BATCH, [](State& state) { state.gradients().scale_by(0.25); })};
  std::vector<Batch> batches;
  fit(with(setup, at_event(Event::BATCH_START, -1, [&](const State& state, Control&) {
             batches.push_back(state.batch());
           })));

  Regression plain;
  plain.noisy = false;
  const auto optimizer = factory(plain.unique_parameters());
  std::vector<double> rates;
  for (const auto& group : optimizer->param_groups()) rates.push_back(group.options().get_lr());
  REQUIRE(batches.size() == 10);
  for (int step = 0; const Batch& batch : batches) {
    optimizer->zero_grad();
    TensorMap outputs = plain.forward(batch);
    (plain.loss(batch, outputs)[0] / batch.samples()).backward();
    for (const at::Tensor& parameter : plain.parameters()) parameter.grad().mul_(0.25);
    for (std::size_t i = 0; i < rates.size(); ++i) {
      optimizer->param_groups()[i].options().set_lr(rates[i] * (1 - (step / 20.0)));
    }
    optimizer->step();
    ++step;
  }
  CHECK(identical(model->weights(), plain.weights()));
}

TEST_CASE_METHOD(Workspace, "a torch::optim optimizer resumes exactly") {
  const std::string name = GENERATE(from_range(torch_factory_names()));
  CAPTURE(name);
  const TorchOptimizer::Factory factory = torch_factories().at(name);
  check_optimizer_resumes([&] { return std::make_shared<TorchOptimizer>(factory); });
}

TEST_CASE_METHOD(
    Workspace, "a torch::optim optimizer loads only its own kind of state, and keeps its options") {
  fit(stepped_by(torch_optimizer<optim::Adam>(0.05), saving_setup("run")));
  const auto error_with = [](const std::shared_ptr<Optimizer>& optimizer) {
    return input_error_of([&] { Trainer(stepped_by(optimizer, saving_setup("run"))).close(); });
  };
  CHECK_THAT(
      error_with(torch_optimizer<optim::SGD>(0.05)),
      ContainsSubstring("optimizer.safetensors does not fit") && ContainsSubstring("bias.exp_avg"));
  CHECK_THAT(error_with(std::make_shared<LazyMomentum>()), ContainsSubstring("does not fit"));

  const Trainer slower(stepped_by(torch_optimizer<optim::Adam>(0.01), saving_setup("run")));
  CHECK(slower.state().optimizer().learning_rate() == 0.01);
  CHECK(slower.state().optimizer().state().at("hidden.step:int").item<int>() == 10);
}

TEST_CASE("a torch::optim optimizer that cannot work is refused before training") {
  const auto error_with = [](const TorchOptimizer::Factory& factory) {
    return input_error_of(
        [&] { Trainer(stepped_by(std::make_shared<TorchOptimizer>(factory))).close(); });
  };
  const auto sgd_of = [](const std::vector<at::Tensor>& some) {
    return std::make_shared<optim::SGD>(some, 0.1);
  };
  CHECK_THAT(error_with(factory_of<optim::LBFGS>(optim::LBFGSOptions())),
             ContainsSubstring("LBFGS computes the loss several times"));
  CHECK_THAT(
      error_with(factory_of<SignDescent>(false)),
      ContainsSubstring("SignDescent could not be resumed") && ContainsSubstring("leave out"));
  CHECK_THAT(error_with([&](const TensorMap& all) { return sgd_of({all.at("bias")}); }),
             ContainsSubstring("hidden is in no group"));
  CHECK_THAT(error_with([&](const TensorMap&) { return sgd_of(Regression().parameters()); }),
             ContainsSubstring("one that its factory was not given"));
  CHECK_THAT(
      error_with([&](const TensorMap& all) { return sgd_of(parameters_matching(all, {"hiden"})); }),
      ContainsSubstring("\"hiden\" matches no parameter"));
}

TEST_CASE("a subclass whose state does not go by parameter is refused under ZeRO") {
  const auto of_trained = [](const TensorMap& all) {
    return std::make_shared<SignDescent>(std::vector{all.at("own")}, true);
  };
  // As a process gets them at stages 1 and 2.
  const TensorMap parameters = {{"own", at::ones({3}).requires_grad_()},
                                {"anothers", at::empty({0})}};
  CHECK_THAT(input_error_of([&] { TorchOptimizer(of_trained).attach(parameters); }),
             ContainsSubstring("distributed.zero_stage 1 and 2 cannot divide"));
}

TEST_CASE_METHOD(Workspace, "an optimizer that makes its state lazily resumes exactly") {
  check_optimizer_resumes([] { return std::make_shared<LazyMomentum>(); });
}

TEST_CASE_METHOD(Workspace,
                 "a parameter that had no gradient before a checkpoint has no state after it") {
  const auto setup_in = [](const fs::path& dir) {
    TrainerSetup setup = stepped_by(std::make_shared<LazyMomentum>(), saving_setup(dir));
    setup.algorithms = {std::make_shared<Meddler>(Event::BATCH_START, [](State& state) {
      state.model().unique_parameters().at("bias").set_requires_grad(state.timestamp().batch > 6);
    })};
    return setup;
  };
  CHECK_THROWS(fit(with(setup_in("broken"), crash_at(Event::BATCH_END, 6))));
  const TensorMap resumed = fit(setup_in("broken"));
  CHECK(identical(resumed, fit(setup_in("whole"))));
}

TEST_CASE_METHOD(Workspace,
                 "state that changes its form needs load_state(), which is said at once") {
  CHECK_THAT(input_error_of([] {
               fit(stepped_by(std::make_shared<GrowingHistory>(false), saving_setup("run")));
             }),
             ContainsSubstring("\"norms\" of the optimizer's state() has changed its shape"));
  CHECK(metrics_of("run").size() == 1);
  CHECK_NOTHROW(fit(stepped_by(std::make_shared<GrowingHistory>(false))));
  check_optimizer_resumes([] { return std::make_shared<GrowingHistory>(true); });
}

TEST_CASE_METHOD(Workspace,
                 "state() that gives copies is refused, since loading would not reach it") {
  struct Copying : LazyMomentum {
    TensorMap state() const override { return detail::detached_copy(state_); }
  };
  CHECK_THAT(
      input_error_of([] { fit(stepped_by(std::make_shared<Copying>(), saving_setup("run"))); }),
      ContainsSubstring("is a copy"));
}

}  // namespace tactus::test
