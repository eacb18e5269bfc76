#include "tactus/callbacks/eval_mode_holder.h"

namespace tactus {

void EvalModeHolderOptions::declare(OptionSet& options) {
  options.add("modules", modules, "Patterns of module names, such as `bert.encoder.layer.[0-3]`.")
      .required();
}

// The first event after algorithms have changed the model.
void EvalModeHolder::before_load(const State& /*state*/, Control& control) {
  for (const std::string& pattern : options_.modules) control.hold_in_eval_mode(pattern);
}

}  // namespace tactus
