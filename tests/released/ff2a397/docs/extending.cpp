#include <ATen/ATen.h>

#include "tactus/app/cli.h"
#include "tactus/data/dataset.h"
#include "tactus/optim/gradients.h"
#include "tactus/optim/optimizer.h"
#include "tactus/optim/schedule.h"
#include "tactus/recipes/standard_registry.h"
#include "tactus/train/interval.h"
#include "tactus/train/model.h"
#include "tactus/train/saved_state.h"

using namespace tactus;
struct EpochCounter : Callback {
  struct Options {
    Interval interval = "10ba";

    void declare(OptionSet& options) { options.add("interval", interval, "How often to log."); }
  };
  explicit EpochCounter(const Options& options) : interval(options.interval) {}

  void epoch_end(const State&, Control&) override { ++epochs; }
  void batch_end(const State& state, Control& control) override {
    if (interval.includes_step(state, Event::BATCH_END)) control.log("epochs_seen", epochs);
  }

  void save_state(SavedState& saved) const override { saved.values["epochs"] = epochs; }
  void load_state(const SavedState& saved) override { epochs = saved.values.at("epochs"); }

  Interval interval;
  int epochs = 0;
};
struct HalveGradients : Algorithm {
  bool matches(Event event, const State&) const override { return event == Event::AFTER_TRAIN_BATCH; }
  void apply(Event, State& state, Control&) override { state.gradients().scale_by(0.5); }
};
struct Line : Model {
  TensorMap forward(const Batch& batch) override { return {{"y", batch.at("x") * slope}}; }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    return {(outputs.at("y") - batch.at("y")).square().sum()};
  }
  at::Tensor slope = register_parameter("slope", at::zeros({1}));
};

struct Doubles : Dataset {
  std::int64_t size() const override { return 100; }
  Batch load(std::span<const std::int64_t> indices) const override {
    const at::Tensor x = at::tensor(at::IntArrayRef(indices.data(), indices.size())) / 100.0;
    return {.per_sample = {{"x", x}, {"y", 2 * x}}};
  }
};
struct LargestError : Metric {
  void reset() override { largest = 0; }
  void update(const Batch& batch, const TensorMap& outputs) override {
    largest = std::max(largest, (outputs.at("y") - batch.at("y")).abs().max().item<double>());
  }
  double value() const override { return largest; }
  double largest = 0;
};

struct SignDescent : Optimizer {
  void attach(const TensorMap& given) override { parameters = given; }
  void step(double lr_factor, double /*gradient_scale*/) override {
    for (const auto& [name, parameter] : parameters) {
      if (!parameter.grad().defined()) continue;
      parameter.detach().sub_(parameter.grad().sign(), learning_rate() * lr_factor);
    }
  }
  double learning_rate() const override { return 0.1; }
  TensorMap state() const override { return {}; }  // the tensors that checkpoints should hold
  TensorMap parameters;
};

struct Quadratic : Schedule {
  double factor(const Progress& progress) const override {
    return 1 - std::pow(progress.fraction_of("1dur"), 2);
  }
};
int main(int argc, char** argv) {
  Registry registry = standard_registry();
  registry.callbacks.add<EpochCounter>("epoch_counter", "Counts epochs.");
  registry.algorithms.add<HalveGradients>("halve_gradients", "Halves every gradient.");
  registry.models.add<Line>("line", "A line through the origin.");
  registry.datasets.add<Doubles>("doubles", "Numbers and their doubles.");
  registry.metrics.add<LargestError>("largest_error", "The worst prediction.");
  registry.optimizers.add<SignDescent>("sign", "Steps by the gradient's sign.");
  registry.schedules.add<Quadratic>("quadratic", "Decays slowly at first.");
  return run_cli(argc, argv, registry);
}
