#pragma once

#include <string_view>

#include "tactus/core/random.h"

namespace tactus {
class Component;
}

namespace tactus::detail {

/// Gives each call of infer() or predict() random numbers of its own. They depend on who asks, when
/// and how often, and not on anyone else's calls, so a resumed run has the same.
class InferenceDraws {
 public:
  /// For the program around the Trainer.
  InferenceDraws() = default;
  /// For one call of a component. Both must outlive it.
  InferenceDraws(const Component& caller, std::string_view occasion)
      : caller_(&caller), occasion_(occasion) {}

  RandomKey next(RandomKey run, std::int64_t batch);

 private:
  const Component* caller_ = nullptr;
  std::string_view occasion_;
  std::int64_t batch_ = 0;
  std::uint64_t calls_ = 0;
};

}  // namespace tactus::detail
