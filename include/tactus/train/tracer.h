#pragma once

#include <chrono>

#include "tactus/train/callback.h"

namespace tactus::detail {

/// The time that an event took, or one component's part of it.
struct Span {
  Event event;
  /// Null for the event as a whole, which ends after its parts.
  const Component* component;
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
};

/// A callback that the engine also tells how long each delivery took.
class Tracer : public Callback {
 public:
  virtual void note(const Span& span) = 0;
};

}  // namespace tactus::detail
