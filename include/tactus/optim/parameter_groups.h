#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tactus/config/options.h"
#include "tactus/optim/optimizer.h"

namespace tactus {

namespace ops {
struct Rounding;
struct StepScale;
}  // namespace ops

/// The type in which an optimizer keeps its moments. It computes in fp32 either way.
enum class StatePrecision : std::uint8_t { Fp32, Bf16 };

/// Other settings for the parameters whose names match a pattern.
struct ParameterGroup {
  std::vector<std::string> match;
  std::optional<double> lr;
  std::optional<double> weight_decay;

  void declare(OptionSet& options);
};

namespace detail {

/// In `no_decay`, it stands for the parameters of normalisation layers, whatever their names.
inline constexpr const char* kNormsPattern = "<norms>";

/// That, and patterns for biases and norms in their usual spellings.
std::vector<std::string> usual_no_decay_patterns();

/// Declares the keys that every bundled optimizer has.
template <class Options>
void declare_rates(Options& fields, OptionSet& options, std::string decay_help) {
  options.add("lr", fields.lr, "The learning rate that the schedule multiplies.").at_least(0);
  options.add("weight_decay", fields.weight_decay, std::move(decay_help)).at_least(0);
  options
      .add("no_decay", fields.no_decay,
           "Patterns of the parameter names that get no weight decay. `<norms>` matches the "
           "parameters of normalisation layers, by the layer's type.")
      .formerly([&fields] { std::erase(fields.no_decay, kNormsPattern); });
  options.add_tables("groups", fields.groups,
                     "Other settings for some parameters. The first group that matches applies.");
  options.add_choice("state_precision", fields.state_precision, {"fp32", "bf16"},
                     "The type of the moments. `bf16` halves them, and rounds stochastically.");
}

/// An optimizer that updates each parameter by itself, at the rate and decay of its group.
class GroupedOptimizer : public Optimizer {
 public:
  /// A pattern that matches no parameter, and is not one of the usual ones, is an InputError.
  void attach(const TensorMap& parameters) final;
  void set_norms(const std::set<std::string>& parameters) final;
  void step(double lr_factor, double gradient_scale) final;
  double learning_rate() const final { return lr_; }
  TensorMap state() const final;
  std::vector<OptimizerGroup> describe_groups() const final;
  bool can_step_on_device() const final { return true; }
  /// With a launch for many parameters that share a rate and a decay.
  void step_on_device(double lr_factor, const at::Tensor& gradient_scale,
                      const at::Tensor& skip) final;
  bool can_update_parts() const final { return true; }
  void set_partition(const Partition& partition) final;
  bool can_update_bf16() const final { return true; }
  /// Without it, each step derives its key from that of the step before.
  void set_rounding_key(RandomKey key) final { rounding_key_ = key; }

 protected:
  template <class Options>
  explicit GroupedOptimizer(const Options& options)
      : lr_(options.lr),
        weight_decay_(options.weight_decay),
        no_decay_(options.no_decay),
        groups_(options.groups),
        state_precision_(options.state_precision) {}

  struct Slot {
    std::string name;
    at::Tensor parameter;
    /// Before the schedule's factor.
    double lr = 0;
    double weight_decay = 0;
    bool matches_no_decay = false;
    TensorMap state;
  };

  /// Slots that one call of a fused kernel can update, since they share their settings and type.
  struct SlotGroup {
    std::vector<const Slot*> slots;
    std::vector<at::Tensor> weights;
    std::vector<at::Tensor> gradients;

    const Slot& settings() const { return *slots.front(); }
    std::vector<at::Tensor> state(std::string_view kind) const;
  };

  /// The arguments of step_on_device(), also as LibTorch's fused kernels take them.
  struct FusedStep {
    FusedStep(const at::Tensor& given_scale, const at::Tensor& given_skip);

    at::Tensor gradient_scale;
    at::Tensor skip;
    at::Tensor gradient_divisor;
    /// One is 1, and the other 0.
    at::Tensor skipped, taken;
  };

  virtual TensorMap initial_state(const std::string& name, const at::Tensor& parameter) const = 0;
  // These are called without autograd, for parameters that have a gradient.
  virtual void update(const Slot& slot, double lr_factor, double gradient_scale) const = 0;
  virtual void update_on_device(const SlotGroup& group, double lr_factor,
                                const FusedStep& step) const = 0;
  /// In place of both, where the parameters or their state are in bf16.
  virtual void update_rounded(const SlotGroup& group, double lr_factor,
                              const ops::StepScale& scale) const = 0;

  /// Zeros for a moment of the parameter, in the state's precision.
  at::Tensor new_moment(const at::Tensor& parameter) const;
  /// This step's, for the slot's parameter and the tensors of its shape.
  ops::Rounding rounding_of(const Slot& slot) const;
  const Partition& partition() const { return *partition_; }

 private:
  void check_patterns(const TensorMap& parameters) const;
  void assign_rates(Slot& slot, bool is_norm) const;
  bool has_bf16(const Slot& slot) const;
  /// Of the parameters that have a gradient.
  std::vector<SlotGroup> slot_groups() const;

  double lr_;
  double weight_decay_;
  std::vector<std::string> no_decay_;
  std::vector<ParameterGroup> groups_;
  StatePrecision state_precision_;
  RandomKey rounding_key_{0};
  std::vector<Slot> slots_;
  std::shared_ptr<const Partition> partition_;
};

}  // namespace detail
}  // namespace tactus
