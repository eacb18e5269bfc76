#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "tactus/train/algorithm.h"
#include "tactus/train/callback.h"
#include "tactus/train/logger.h"
#include "tactus/train/subscription.h"
#include "tactus/train/tracer.h"
#include "tactus/train/trainer.h"
#include "train/engine/records.h"

namespace tactus::detail {

/// Delivers events: to the algorithms, then the callbacks, the loggers and the savers. At INIT
/// the loggers come first and the algorithms last.
class Engine {
 public:
  Engine(StateData& data, const TrainerSetup& setup);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  /// Closes, and logs any failure to.
  ~Engine();

  void emit(Event event);
  /// From now on only the algorithms get events, so nothing is logged or saved.
  void begin_rehearsal() { is_rehearsing_ = true; }
  Records& records() { return records_; }
  /// Tells every callback.
  void announce_checkpoint(const WrittenCheckpoint& checkpoint);
  /// Calls a component outside any event, with what an event would give it.
  void call_with_control(const Component& component, std::string_view occasion,
                         const Subscriber& work);
  /// It runs after the callbacks.
  Subscription subscribe(Event event, Subscriber subscriber);

  /// Closes every component, even if some throw, and then throws the first error.
  void close();
  /// The same while another error is on its way: failures are only logged.
  void close_quietly() noexcept;
  bool is_closed() const { return closed_; }

  /// The algorithms, the callbacks, and any batch source of the user's.
  const std::vector<Component*>& components() const { return components_; }

 private:
  struct Signals;

  void connect(Event event);
  void make_names_unique();
  void publish(const Record& record, const State& state, Event event);
  void call_component(const Component& component, std::string_view occasion,
                      const std::function<void()>& call);
  void trace(Event event, const Component* component, const std::function<void()>& call) const;

  StateData& data_;
  State state_{data_};
  Control control_{data_};
  Records records_{data_, std::bind_front(&Engine::publish, this)};
  std::vector<std::shared_ptr<Algorithm>> algorithms_;
  std::vector<std::shared_ptr<Callback>> callbacks_;
  std::vector<Component*> components_;
  std::vector<Tracer*> tracers_;
  std::unique_ptr<Signals> signals_;
  bool closed_ = false;
  bool is_rehearsing_ = false;
};

/// Runs a component's code. An error is thrown on with the component's name and `occasion` in its
/// message, and the original nested in it.
void with_error_context(const Component& component, std::string_view occasion,
                        const std::function<void()>& call);

}  // namespace tactus::detail
