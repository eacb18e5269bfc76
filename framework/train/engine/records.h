#pragma once

#include <functional>
#include <optional>

#include "tactus/train/logger.h"
#include "train/state/state_data.h"

namespace tactus::detail {

/// Makes the loggers' records of what callbacks have logged. A step's record can be held back
/// until the next step is under way, so that the host never waits for a GPU to read its values.
class Records {
 public:
  using Publisher = std::function<void(const Record&, const State&, Event)>;

  Records(StateData& data, Publisher publish) : data_(data), publish_(std::move(publish)) {}

  /// From now on a step's record waits for flush(), which first calls `read_step`.
  void defer_steps(std::function<void()> read_step) { read_step_ = std::move(read_step); }
  /// Makes the record that this event ends, if it ends one.
  void on_event(Event event);
  /// Publishes the record that is held back, if any.
  void flush();

 private:
  struct Held {
    Event event;
    Record record;
    std::map<std::string, ops::Reading> values;
    StepFigures step;
  };

  bool is_due(Event event) const;
  void hold(Event event);

  StateData& data_;
  Publisher publish_;
  std::function<void()> read_step_;
  std::optional<Held> held_;
  StepFigures published_step_;
  /// It lasts as long as the run, since a logger may keep its address.
  State published_state_{data_, &published_step_};
};

}  // namespace tactus::detail
