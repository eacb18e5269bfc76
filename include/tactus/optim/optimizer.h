#pragma once

#include <set>
#include <string>

#include "tactus/core/maps.h"
#include "tactus/core/random.h"
#include "tactus/optim/optimizer_group.h"

namespace tactus {

namespace detail {
class Partition;
}

/// Updates the parameters from their gradients. TorchOptimizer wraps those of `torch::optim`.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Takes the parameters to train and sets up its state for them. It is called once, after INIT,
  /// when algorithms have finished changing the model. Under ZeRO's stages 1 and 2, those
  /// that another process updates have no elements and never a gradient.
  virtual void attach(const TensorMap& parameters) = 0;
  /// Updates each parameter that has a gradient, which is grad() × `gradient_scale`, at its
  /// learning rate × `lr_factor`.
  virtual void step(double lr_factor, double gradient_scale) = 0;
  /// The rate that the schedule multiplies, as the logs report it.
  virtual double learning_rate() const = 0;
  /// The optimizer's live tensors. Saving copies from them, and loading copies into them.
  /// Name those of a parameter "PARAMETER.KIND", so that they follow it between processes.
  /// It may make a parameter's state in the first step in which that has a gradient.
  virtual TensorMap state() const = 0;

  /// Whether it has load_state(). Then state() may give copies, and change its form at any step.
  virtual bool can_load_state() const { return false; }
  /// Replaces all its state by what state() once gave. The tensors are its own, and on the CPU.
  virtual void load_state(const TensorMap& /*stored*/) {}

  /// It is told after attach() which parameters belong to normalisation layers.
  virtual void set_norms(const std::set<std::string>& /*parameters*/) {}
  /// With the rates that the schedule multiplies. By default all parameters are one group.
  virtual std::vector<OptimizerGroup> describe_groups() const { return {}; }

  /// Whether it has step_on_device(). Without it, the host waits for a GPU in each step.
  virtual bool can_step_on_device() const { return false; }
  /// step(), given tensors of one element that the host must not read. If `skip` is true it changes
  /// nothing; otherwise it also leaves the gradients scaled.
  virtual void step_on_device(double /*lr_factor*/, const at::Tensor& /*gradient_scale*/,
                              const at::Tensor& /*skip*/) {}

  /// Whether it can update a part of a parameter as it would update that part of the whole. The
  /// bundled optimizers can, and stage 3 and tensor parallelism need it.
  virtual bool can_update_parts() const { return false; }
  /// If so, it is told before attach() which parts it gets.
  virtual void set_partition(const detail::Partition& /*partition*/) {}

  /// Whether it can train parameters that are in bf16, where rounding to the nearest would lose
  /// most updates. The bundled optimizers can, by stochastic rounding.
  virtual bool can_update_bf16() const { return false; }
  /// It is told before each step the randomness for that, which follows from the run's seed and the
  /// step's number.
  virtual void set_rounding_key(RandomKey /*key*/) {}
};

}  // namespace tactus
