#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/train/callback.h"
#include "tactus/train/interval.h"

namespace tactus {

/// The options of ActivationMonitor.
struct ActivationMonitorOptions {
  Interval interval = "100ba";
  std::vector<std::string> match = {"*"};

  void declare(OptionSet& options);
};

/// Logs the mean, the standard deviation and the largest size of activations over one whole batch,
/// as `activation_mean/NAME`, `activation_std/NAME` and `activation_max/NAME`. It sees what the
/// model shows to its taps, and each floating-point result of forward() as `outputs.KEY`.
class ActivationMonitor final : public Callback {
 public:
  using Options = ActivationMonitorOptions;

  explicit ActivationMonitor(const Options& options = {}) : options_(validated(options)) {}

 private:
  void batch_start(const State& state, Control& control) override;
  void after_forward(const State& state, Control& control) override;
  void after_train_batch(const State& state, Control& control) override;

  void add(const std::string& name, const at::Tensor& activation);

  struct Moments {
    double count = 0;
    double sum = 0;
    double squares = 0;
    double largest = 0;
  };

  Options options_;
  bool measuring_ = false;
  bool has_warned_ = false;
  std::map<std::string, Moments> moments_;
  std::set<std::string> names_seen_;
};

}  // namespace tactus
