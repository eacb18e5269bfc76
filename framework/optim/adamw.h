#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/optim/optimizer.h"
#include "tactus/optim/parameter_groups.h"

namespace tactus {

struct AdamWOptions {
  double lr = 1e-3;
  std::vector<double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0.01;
  std::vector<std::string> no_decay = detail::usual_no_decay_patterns();
  std::vector<ParameterGroup> groups;

  void declare(OptionSet& options);
};

/// Adam with decoupled weight decay, as torch.optim.AdamW computes it.
class AdamW final : public Optimizer {
 public:
  using Options = AdamWOptions;

  explicit AdamW(const Options& options = {}) : options_(validated(options)) {}

  void attach(const TensorMap& parameters) override;
  void step(double lr_factor, double gradient_scale) override;
  double learning_rate() const override { return options_.lr; }
  TensorMap state() const override;

 private:
  struct Slot {
    std::string name;
    double lr;
    double weight_decay;
    at::Tensor parameter;
    at::Tensor mean;
    at::Tensor variance;
    /// Counted for each parameter, since one without a gradient sits a step out.
    at::Tensor steps;
  };

  Options options_;
  std::vector<Slot> slots_;
};

}  // namespace tactus
