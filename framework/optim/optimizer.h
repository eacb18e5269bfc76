#pragma once

#include "tactus/core/maps.h"

namespace tactus {

class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Takes the parameters to train and sets up its state for them. It is called once, after INIT,
  /// when algorithms have finished changing the model.
  virtual void attach(const TensorMap& parameters) = 0;
  /// Updates each parameter that has a gradient, which is grad() × `gradient_scale`, at its
  /// learning rate × `lr_factor`.
  virtual void step(double lr_factor, double gradient_scale) = 0;
  /// The rate that the schedule multiplies, as the logs report it.
  virtual double learning_rate() const = 0;
  /// The optimizer's live tensors. Saving copies from them, and loading copies into them.
  virtual TensorMap state() const = 0;
};

}  // namespace tactus
