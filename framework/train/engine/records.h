#pragma once

#include <optional>

#include "tactus/train/engine/engine.h"
#include "tactus/train/engine/state_data.h"

namespace tactus::detail {

/// Makes the loggers' records of what callbacks have logged.
class Records {
 public:
  Records(StateData& data, Engine& engine) : data_(data), engine_(engine) {}

  /// Whether this event ends a record.
  bool is_due(Event event) const;
  /// Takes the event's record from the state, without reading its values from the device.
  void hold(Event event);
  /// Publishes the record that is held, if any. Loggers see the clock and the loss as they were.
  void publish();

 private:
  struct Held {
    Event event;
    Record record;
    std::map<std::string, ops::Reading> values;
    Progress progress;
    ops::Reading loss;
    double learning_rate;
  };

  void swap_with_state(Held& held);

  StateData& data_;
  Engine& engine_;
  std::optional<Held> held_;
};

}  // namespace tactus::detail
