#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/train/callback.h"
#include "tactus/train/trial.h"

namespace tactus {

/// The options of LrFinder.
struct LrFinderOptions {
  double min_lr = 1e-7;
  double max_lr = 10;
  std::int64_t steps = 100;

  void declare(OptionSet& options);
};

/// Makes the run a range test: it raises the learning rate at each step until the loss diverges,
/// and suggests a rate. Nothing is evaluated or saved, and the model gets its weights back.
class LrFinder final : public Callback, public detail::Trial {
 public:
  using Options = LrFinderOptions;

  /// One step of the range test.
  struct Point {
    double rate;
    double loss;
  };

  explicit LrFinder(const Options& options = {}) : options_(validated(options)) {}

  /// The steps whose loss was finite.
  const std::vector<Point>& curve() const { return curve_; }
  /// Where the loss fell fastest, from FIT_END on. Empty if it fell by no more than its noise.
  std::optional<double> suggestion() const { return suggestion_; }

  void close() override { restore_weights(); }

 private:
  void adapt(TrainerSetup& setup) const override;
  void after_load(const State& state, Control& control) override;
  void fit_start(const State& state, Control& control) override;
  void before_dataloader(const State& state, Control& control) override;
  void batch_end(const State& state, Control& control) override;
  void fit_end(const State& state, Control& control) override;

  void restore_weights();

  Options options_;
  std::vector<Point> curve_;
  std::optional<double> suggestion_;
  std::int64_t wild_steps_ = 0;
  TensorMap weights_;
  TensorMap first_weights_;
};

}  // namespace tactus
