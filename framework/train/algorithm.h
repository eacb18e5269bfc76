#pragma once

#include "tactus/core/event.h"
#include "tactus/train/component.h"
#include "tactus/train/state.h"

namespace tactus {

/// Changes training: the model, the batch, the loss or the gradients. Algorithms run before the
/// callbacks, in the order given, and in reverse at the AFTER_* events so that each can undo its
/// own change.
class Algorithm : public Component {
 public:
  virtual bool matches(Event event, const State& state) const = 0;
  virtual void apply(Event event, State& state, Control& control) = 0;
};

}  // namespace tactus
