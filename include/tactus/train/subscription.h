#pragma once

#include <functional>
#include <utility>

#include "tactus/train/state.h"

namespace tactus {

/// A function that Trainer::on() calls at an event.
using Subscriber = std::function<void(const State&, Control&)>;

/// What Trainer::on() returns. Dropping it leaves the subscriber connected.
class Subscription {
 public:
  Subscription() = default;
  explicit Subscription(std::function<void()> disconnect) : disconnect_(std::move(disconnect)) {}

  /// Safe at any time: again, from within the subscriber, and after the Trainer is gone.
  void disconnect() const {
    if (disconnect_) disconnect_();
  }

 private:
  std::function<void()> disconnect_;
};

}  // namespace tactus
