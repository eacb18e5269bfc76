#pragma once

#include <string>
#include <vector>

#include "tactus/optim/parameter_groups.h"

// Adam, and the optimizers that differ from it in how they decay or scale the update.
namespace tactus {

namespace detail {

void declare_moments(std::vector<double>& betas, double& eps, OptionSet& options);

class AdamFamily : public GroupedOptimizer {
 protected:
  /// The decay as torch.optim.AdamW would take it, or nothing if it is added to the gradient.
  virtual std::optional<double> decoupled_decay(const Slot& slot) const {
    return slot.weight_decay;
  }
  template <class Options>
  explicit AdamFamily(const Options& options, bool bias_correction = true)
      : GroupedOptimizer(options),
        betas_(options.betas),
        epsilon_(options.eps),
        bias_correction_(bias_correction) {}

  struct Move {
    double lr;
    /// The share of itself that `target` loses first.
    double shrinkage;
    double gradient_scale;
  };
  /// Updates the slot's moments with `gradient`, and moves `target` as they say.
  void move(const Slot& slot, const at::Tensor& target, const at::Tensor& gradient, Move by) const;

  /// The same for a group, on its device. Without a `decoupled_decay`, the group's decay is added
  /// to the gradient.
  void move_on_device(const SlotGroup& group, at::TensorList targets, double lr,
                      std::optional<double> decoupled_decay, const FusedStep& step) const;
  /// The same with stochastic rounding, on the host or on a device.
  void move_rounded(const SlotGroup& group, at::TensorList targets, double lr,
                    std::optional<double> decoupled_decay, const ops::StepScale& scale) const;

  void update_on_device(const SlotGroup& group, double lr_factor,
                        const FusedStep& step) const override;
  void update_rounded(const SlotGroup& group, double lr_factor,
                      const ops::StepScale& scale) const override;
  TensorMap initial_state(const std::string& name, const at::Tensor& parameter) const override;

 private:
  std::vector<double> betas_;
  double epsilon_;
  bool bias_correction_;
};

}  // namespace detail

/// The options of AdamW.
struct AdamWOptions {
  double lr = 1e-3;
  std::vector<double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0.01;
  std::vector<std::string> no_decay = detail::usual_no_decay_patterns();
  std::vector<ParameterGroup> groups;
  StatePrecision state_precision = StatePrecision::Fp32;

  void declare(OptionSet& options);
};

/// Adam with decoupled weight decay, as torch.optim.AdamW computes it.
class AdamW final : public detail::AdamFamily {
 public:
  using Options = AdamWOptions;
  explicit AdamW(const Options& options = {}) : AdamFamily(validated(options)) {}

 private:
  void update(const Slot& slot, double lr_factor, double gradient_scale) const override;
};

/// The options of Adam.
struct AdamOptions {
  double lr = 1e-3;
  std::vector<double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  std::vector<std::string> no_decay = detail::usual_no_decay_patterns();
  std::vector<ParameterGroup> groups;
  bool bias_correction = true;
  StatePrecision state_precision = StatePrecision::Fp32;

  void declare(OptionSet& options);
};

/// Adam with the decay added to the gradient, as torch.optim.Adam computes it.
class Adam final : public detail::AdamFamily {
 public:
  using Options = AdamOptions;
  explicit Adam(const Options& options = {})
      : AdamFamily(validated(options), options.bias_correction) {}

 private:
  void update(const Slot& slot, double lr_factor, double gradient_scale) const override;
  std::optional<double> decoupled_decay(const Slot& /*slot*/) const override { return {}; }
};

/// The options of DecoupledAdamW.
struct DecoupledAdamWOptions {
  double lr = 1e-3;
  std::vector<double> betas = {0.9, 0.95};
  double eps = 1e-8;
  double weight_decay = 1e-5;
  std::vector<std::string> no_decay = detail::usual_no_decay_patterns();
  std::vector<ParameterGroup> groups;
  StatePrecision state_precision = StatePrecision::Fp32;

  void declare(OptionSet& options);
};

/// Composer's AdamW, whose decay follows the schedule but not the size of the learning rate.
class DecoupledAdamW final : public detail::AdamFamily {
 public:
  using Options = DecoupledAdamWOptions;
  explicit DecoupledAdamW(const Options& options = {}) : AdamFamily(validated(options)) {}

 private:
  void update(const Slot& slot, double lr_factor, double gradient_scale) const override;
  std::optional<double> decoupled_decay(const Slot& slot) const override;
};

/// The options of Lamb.
struct LambOptions {
  double lr = 1e-3;
  std::vector<double> betas = {0.9, 0.999};
  double eps = 1e-6;
  double weight_decay = 0.01;
  std::vector<std::string> no_decay = detail::usual_no_decay_patterns();
  std::vector<ParameterGroup> groups;
  StatePrecision state_precision = StatePrecision::Fp32;

  void declare(OptionSet& options);
};

/// AdamW's update, scaled to the norm of each weight that does not match `no_decay`.
class Lamb final : public detail::AdamFamily {
 public:
  using Options = LambOptions;
  explicit Lamb(const Options& options = {}) : AdamFamily(validated(options)) {}

 private:
  void update(const Slot& slot, double lr_factor, double gradient_scale) const override;
  void update_on_device(const SlotGroup& group, double lr_factor,
                        const FusedStep& step) const override;
  void update_rounded(const SlotGroup& group, double lr_factor,
                      const ops::StepScale& scale) const override;
  /// For each slot, its weight's norm over its descent's, in double precision on their device.
  at::Tensor trust_ratios(const SlotGroup& group, const std::vector<at::Tensor>& descents) const;
};

}  // namespace tactus
