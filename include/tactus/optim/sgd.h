#pragma once

#include <string>
#include <vector>

#include "tactus/optim/parameter_groups.h"

namespace tactus {

/// The options of Sgd.
struct SgdOptions {
  double lr = 1e-2;
  double momentum = 0.9;
  bool nesterov = false;
  double weight_decay = 0;
  std::vector<std::string> no_decay = detail::usual_no_decay_patterns();
  std::vector<ParameterGroup> groups;
  StatePrecision state_precision = StatePrecision::Fp32;

  void declare(OptionSet& options);
};

/// Gradient descent with momentum, as torch.optim.SGD computes it.
class Sgd final : public detail::GroupedOptimizer {
 public:
  using Options = SgdOptions;

  explicit Sgd(const Options& options = {})
      : GroupedOptimizer(validated(options)),
        momentum_(options.momentum),
        nesterov_(options.nesterov) {}

 private:
  TensorMap initial_state(const std::string& name, const at::Tensor& parameter) const override;
  void update(const Slot& slot, double lr_factor, double gradient_scale) const override;
  void update_on_device(const SlotGroup& group, double lr_factor,
                        const FusedStep& step) const override;
  void update_rounded(const SlotGroup& group, double lr_factor,
                      const ops::StepScale& scale) const override;

  double momentum_;
  bool nesterov_;
};

}  // namespace tactus
