#pragma once

#include <functional>
#include <limits>
#include <utility>

#include "support/devices.h"
#include "tactus/callbacks/checkpoint_saver.h"
#include "tactus/callbacks/metrics_log.h"
#include "tactus/core/log.h"
#include "tactus/optim/adam.h"
#include "tactus/optim/decay_schedules.h"
#include "tactus/train/model.h"
#include "tactus/train/trainer.h"

// A regression that has nothing to do with text, for testing the Trainer.
namespace tactus::test {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

class Points : public Dataset {
 public:
  explicit Points(std::int64_t size) : x_(at::arange(size * 3, at::kFloat).sin().view({size, 3})) {}

  std::int64_t size() const override { return x_.size(0); }
  Batch load(std::span<const std::int64_t> indices) const override {
    const at::Tensor index = at::tensor(at::IntArrayRef(indices.data(), indices.size()));
    const at::Tensor x = x_.index_select(0, index);
    return {.per_sample = {{"x", x}, {"y", x.sum(1)}, {"index", index}}};
  }

 private:
  at::Tensor x_;
};

/// It draws on LibTorch's generator, in evaluation too, and keeps a running buffer.
class Regression : public Model {
 public:
  explicit Regression(std::int64_t width = 4)
      : hidden(
            register_parameter("hidden", at::arange(3 * width, at::kFloat).cos().view({3, width}))),
        bias(register_parameter("bias", at::zeros({1}))),
        seen(register_buffer("seen", at::zeros({1}))) {}

  TensorMap forward(const Batch& batch) override {
    const at::Tensor noise = at::rand({batch.samples()}, hidden.options());
    at::Tensor y = batch.at("x").mm(hidden).tanh().sum(1) + bias;
    if (is_training()) {
      seen += batch.at("x").sum();
      if (noisy) y = y + 0.1 * noise;
    }
    return {{"y", y}};
  }
  std::vector<at::Tensor> loss(const Batch& batch, TensorMap& outputs) override {
    return {(outputs.at("y") - batch.at("y")).square().sum()};
  }

  at::Tensor hidden, bias, seen;
  bool noisy = true;
};

using Hook = std::function<void(Event, const State&, Control&)>;

class Watcher : public Callback {
 public:
  explicit Watcher(Hook hook) : hook_(std::move(hook)) {}
  void on_event(Event event, const State& state, Control& control) override {
    hook_(event, state, control);
  }

 private:
  Hook hook_;
};

/// Calls `action` at an event, if `batch` steps have been taken by then or if `batch` is negative.
inline std::shared_ptr<Callback> at_event(
    Event when, std::int64_t batch, const std::function<void(const State&, Control&)>& action) {
  return std::make_shared<Watcher>([=](Event event, const State& state, Control& control) {
    if (event == when && (batch < 0 || state.timestamp().batch == batch)) action(state, control);
  });
}

inline std::shared_ptr<Callback> crash_at(Event when, std::int64_t batch) {
  return at_event(when, batch, [](const State&, Control&) { throw std::runtime_error("crash"); });
}

inline std::shared_ptr<Callback> recorder(Strings& events) {
  return std::make_shared<Watcher>(
      [&](Event event, const State&, Control&) { events.emplace_back(to_string(event)); });
}

class Meddler : public Algorithm {
 public:
  Meddler(Event when, std::function<void(State&)> change)
      : when_(when), change_(std::move(change)) {}
  bool matches(Event event, const State& /*state*/) const override { return event == when_; }
  void apply(Event /*event*/, State& state, Control& /*control*/) override { change_(state); }

 private:
  Event when_;
  std::function<void(State&)> change_;
};

/// Ten steps, at four an epoch with a short last one.
inline TrainerSetup toy_setup() {
  log::set_level(log::Level::Error);
  return {.model = std::make_shared<Regression>(),
          .train_data = std::make_shared<Points>(14),
          .evaluators = {{.data = std::make_shared<Points>(6)}},
          .optimizer = std::make_shared<AdamW>(AdamWOptions{.lr = 0.05}),
          .schedule = std::make_shared<LinearSchedule>(LinearScheduleOptions{.t_max = "20ba"}),
          .run = test_run(),
          .train = {.max_duration = "10ba", .batch_size = 4}};
}

/// The same with a run folder, metrics.jsonl and a saver.
inline TrainerSetup saving_setup(const fs::path& dir,
                                 const CheckpointSaverOptions& saver = {.interval = "4ba"}) {
  TrainerSetup setup = toy_setup();
  setup.run.dir = dir;
  setup.callbacks = {std::make_shared<CheckpointSaver>(saver), std::make_shared<MetricsLog>()};
  return setup;
}

inline TrainerSetup with(TrainerSetup setup, std::shared_ptr<Callback> callback) {
  setup.callbacks.push_back(std::move(callback));
  return setup;
}

/// Trains, and returns the weights.
inline TensorMap fit(TrainerSetup setup) {
  Trainer trainer(std::move(setup));
  trainer.fit();
  trainer.close();
  return trainer.state().model().weights();
}

/// What the call logs.
inline std::string log_of(const std::function<void()>& call) {
  fs::remove("captured.log");
  detail::LogFile file;
  file.open("captured.log");
  call();
  return contents_of("captured.log");
}

}  // namespace tactus::test
