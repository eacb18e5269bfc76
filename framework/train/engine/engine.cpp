#include "train/engine/engine.h"

#include <c10/util/ScopeExit.h>

#include <array>
#include <boost/signals2/signal.hpp>
#include <exception>
#include <format>
#include <set>
#include <utility>

#include "data/blame.h"
#include "ops/memory_budget.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "tactus/train/saver.h"
#include "train/engine/out_of_memory.h"
#include "train/state/state_data.h"

namespace tactus::detail {
namespace {

enum class Stage : std::uint8_t { Algorithms, Callbacks, Records, Loggers, Savers };

Stage stage_of(const Callback& callback) {
  if (dynamic_cast<const Saver*>(&callback) != nullptr) return Stage::Savers;
  return dynamic_cast<const Logger*>(&callback) != nullptr ? Stage::Loggers : Stage::Callbacks;
}

std::string_view kind_of(const Component& component) {
  if (dynamic_cast<const BatchSource*>(&component) != nullptr) return "batch source";
  return dynamic_cast<const Algorithm*>(&component) != nullptr ? "algorithm" : "callback";
}

}  // namespace

void with_error_context(const Component& component, std::string_view occasion,
                        const std::function<void()>& call) {
  try {
    call();
  } catch (const Interrupted&) {
    throw;
  } catch (const c10::OutOfMemoryError&) {
    std::throw_with_nested(ComponentOutOfMemory(std::format("{} \"{}\" ran out of memory at {}: {}",
                                                            kind_of(component), component.name(),
                                                            occasion, message_of())));
  } catch (...) {
    throw_blaming(std::format("{} \"{}\"", kind_of(component), component.name()), occasion, "",
                  message_of());
  }
}

struct Engine::Signals {
  auto& operator[](Event event) { return by_event.at(static_cast<std::size_t>(event)); }

  std::array<boost::signals2::signal<void()>, kEventCount> by_event;
};

Engine::Engine(StateData& data, const TrainerSetup& setup)
    : data_(data),
      algorithms_(setup.algorithms),
      callbacks_(setup.callbacks),
      signals_(std::make_unique<Signals>()) {
  for (const auto& algorithm : algorithms_) components_.push_back(algorithm.get());
  for (const auto& callback : callbacks_) components_.push_back(callback.get());
  if (setup.batch_source) components_.push_back(setup.batch_source.get());
  make_names_unique();
  for (const auto& callback : callbacks_) {
    if (auto* const tracer = dynamic_cast<Tracer*>(callback.get())) tracers_.push_back(tracer);
  }
  for (std::size_t event = 0; event < kEventCount; ++event) {
    connect(static_cast<Event>(event));
  }
}

Engine::~Engine() { close_quietly(); }

// Checkpoints store state by name, so a second Counter becomes Counter-2.
void Engine::make_names_unique() {
  std::set<std::string> taken;
  for (Component* const component : components_) {
    if (component == nullptr) throw InputError("a callback or an algorithm is null");
    const std::string name = component->name();
    for (int copy = 2; !taken.insert(component->name()).second; ++copy) {
      component->set_name(std::format("{}-{}", name, copy));
    }
  }
}

void Engine::connect(Event event) {
  const auto add = [&](Stage stage, const std::function<void()>& slot, bool first = false) {
    const int group = static_cast<int>(stage);
    (*signals_)[event].connect(event == Event::INIT ? -group : group, slot,
                               first ? boost::signals2::at_front : boost::signals2::at_back);
  };
  const std::string_view name = to_string(event);
  for (const auto& algorithm : algorithms_) {
    const auto apply = [this, event, algorithm] {
      if (!algorithm->matches(event, state_)) return;
      trace(event, algorithm.get(), [&] { algorithm->apply(event, state_, control_); });
    };
    add(
        Stage::Algorithms, [=, this] { call_component(*algorithm, name, apply); },
        name.starts_with("AFTER_"));
  }
  for (const auto& callback : callbacks_) {
    const auto call = [this, event, callback] {
      if (is_rehearsing_) return;
      // So that a run's microbatches on the CPU do not depend on who watches it.
      const ops::MemoryBudget aside(ops::MemoryBudget::kNotCounting);
      trace(event, callback.get(), [&] { callback->on_event(event, state_, control_); });
    };
    add(stage_of(*callback), [=, this] { call_component(*callback, name, call); });
  }
  add(Stage::Records, [event, this] { records_.on_event(event); });
}

void Engine::call_component(const Component& component, std::string_view occasion,
                            const std::function<void()>& call) {
  const bool was_stopping = data_.requests.wants_stop();
  const auto give_back = c10::make_scope_exit(
      [this, outer = std::exchange(data_.draws, {component, occasion})] { data_.draws = outer; });
  with_error_context(component, occasion, call);
  if (data_.requests.wants_stop() && !was_stopping) data_.requests.credit_stop_to(component.name());
}

void Engine::call_with_control(const Component& component, std::string_view occasion,
                               const Subscriber& work) {
  call_component(component, occasion, [&] { work(state_, control_); });
}

void Engine::trace(Event event, const Component* component,
                   const std::function<void()>& call) const {
  if (tracers_.empty()) {
    call();
    return;
  }
  const auto start = std::chrono::steady_clock::now();
  call();
  const Span span{event, component, start, std::chrono::steady_clock::now()};
  for (Tracer* const tracer : tracers_) tracer->note(span);
}

void Engine::emit(Event event) {
  trace(event, nullptr, [&] { (*signals_)[event](); });
}

Subscription Engine::subscribe(Event event, Subscriber subscriber) {
  Component lambda;
  lambda.set_name("subscriber");
  const boost::signals2::connection connection = (*signals_)[event].connect(
      static_cast<int>(Stage::Callbacks), [=, this, subscriber = std::move(subscriber)] {
        const ops::MemoryBudget aside(ops::MemoryBudget::kNotCounting);
        call_with_control(lambda, to_string(event), subscriber);
      });
  return Subscription([connection] { connection.disconnect(); });
}

void Engine::announce_checkpoint(const WrittenCheckpoint& checkpoint) {
  for (const auto& callback : callbacks_) {
    call_component(*callback, "checkpoint_written",
                   [&] { callback->checkpoint_written(state_, control_, checkpoint); });
  }
}

void Engine::publish(const Record& record, const State& state, Event event) {
  if (is_rehearsing_) return;
  for (const auto& callback : callbacks_) {
    if (auto* const logger = dynamic_cast<Logger*>(callback.get())) {
      with_error_context(*logger, to_string(event),
                         [&] { trace(event, logger, [&] { logger->record(record, state); }); });
    }
  }
}

void Engine::close() {
  if (std::exchange(closed_, true)) return;
  std::exception_ptr first_error;
  for (Component* const component : components_) {
    try {
      with_error_context(*component, "close", [&] { component->close(); });
    } catch (const Error& error) {
      if (first_error) log::write(log::Level::Error, error.what());
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

void Engine::close_quietly() noexcept {
  try {
    close();
  } catch (const std::exception& error) {
    log::write(log::Level::Error, error.what());
  }
}

}  // namespace tactus::detail
