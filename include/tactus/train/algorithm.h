#pragma once

#include <string>
#include <vector>

#include "tactus/core/event.h"
#include "tactus/data/batch_shape.h"
#include "tactus/train/component.h"
#include "tactus/train/state.h"

namespace tactus {

/// Changes training: the model, the batch, the loss or the gradients. Algorithms run before the
/// callbacks, in the order given, and in reverse at the AFTER_* events so that each can undo its
/// own change.
class Algorithm : public Component {
 public:
  /// What an algorithm that fills State::averaged_weights() must claim.
  static constexpr const char* kAveragedWeights = "the averaged weights";

  virtual bool matches(Event event, const State& state) const = 0;
  virtual void apply(Event event, State& state, Control& control) = 0;

  /// Shapes the training batch that begins at `progress.now`. Batches are prepared ahead of time,
  /// so this must depend on `progress` alone.
  virtual void shape(const Progress& /*progress*/, BatchShape& /*shape*/) const {}

  /// Throws an InputError if it cannot apply to the model.
  virtual void check(const Model& /*model*/) const {}
  /// What it must have to itself, such as "the sequence length". Two that claim the same conflict.
  virtual std::vector<std::string> claims() const { return {}; }
  /// After INIT, any other model that it runs on each microbatch. `tactus check` counts its memory.
  virtual const Model* teacher() const { return nullptr; }
};

/// An algorithm that changes the model once, before the optimizer or a checkpoint meets it.
/// `tactus predict` applies these too.
class ModelChange : public Algorithm {
 public:
  virtual void change(Model& model) const = 0;

  bool matches(Event event, const State& /*state*/) const final { return event == Event::INIT; }
  void apply(Event /*event*/, State& state, Control& /*control*/) override {
    change(state.model());
  }
};

/// An algorithm that only shapes batches.
class BatchShaper : public Algorithm {
 public:
  void shape(const Progress& progress, BatchShape& shape) const override = 0;

  bool matches(Event /*event*/, const State& /*state*/) const override { return false; }
  void apply(Event /*event*/, State& /*state*/, Control& /*control*/) override {}
};

}  // namespace tactus
