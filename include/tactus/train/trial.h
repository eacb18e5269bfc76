#pragma once

namespace tactus {
struct TrainerSetup;
}

namespace tactus::detail {

/// A callback that makes the run an experiment, whose model nobody is meant to keep.
class Trial {
 public:
  virtual ~Trial() = default;
  /// Changes the setup before the Trainer uses it.
  virtual void adapt(TrainerSetup& setup) const = 0;
};

}  // namespace tactus::detail
