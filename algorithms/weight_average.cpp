#include "tactus/algorithms/weight_average.h"

#include <ATen/ATen.h>

#include "ops/autocast.h"
#include "tactus/core/log.h"
#include "tactus/train/model.h"
#include "tactus/train/saved_state.h"
#include "tactus/train/supports_lora.h"

namespace tactus::detail {
namespace {

// What has not changed keeps its bits, and so does what is not finite, such as a mask's infinity.
at::Tensor blended_buffer(const at::Tensor& average, const at::Tensor& buffer, double share) {
  if (!average.defined() || average.sizes() != buffer.sizes()) return buffer.clone();
  const at::Tensor change = buffer - average;
  return at::where(change.isfinite() & (change != 0), average.lerp(buffer, share), buffer);
}

}  // namespace

bool WeightAverage::matches(Event event, const State& state) const {
  const bool has_started = state.progress().fraction_of(start_) >= 1;
  if (event == Event::AFTER_LOAD) return !has_started && !state.averaged_weights().empty();
  if (event == Event::FIT_END) return state.averaged_weights().empty();
  return event == Event::BATCH_END && has_started && interval_.includes_step(state, event);
}

void WeightAverage::apply(Event event, State& state, Control& /*control*/) {
  if (event == Event::BATCH_END) {
    update(state);
  } else if (event == Event::AFTER_LOAD) {
    log::warning("{}: its start ({}) now lies ahead, so the average so far is dropped", name(),
                 start_.to_string());
    state.averaged_weights().clear();
  } else {
    log::warning("{}: the run ended before its start ({})", name(), start_.to_string());
  }
}

void WeightAverage::update(State& state) {
  TensorMap& averages = state.averaged_weights();
  if (averages.empty()) count_ = 0;
  const double share = share_of_next(state.progress(), count_, latest_);
  const Model& model = state.model();
  // In fp32, since bf16 would round a small share of a change away.
  for (const auto& [name, parameter] : without_base(model, model.unique_parameters())) {
    if (at::Tensor& average = averages[name]; average.defined()) {
      average = ops::widened(average).lerp_(ops::widened(parameter.detach()), share);
    } else {
      average = ops::widened(parameter.detach()).clone();
    }
  }
  // The averaged weights need statistics that go with them, such as BatchNorm's.
  for (const auto& [name, buffer] : without_base(model, model.unique_buffers())) {
    if (!buffer.is_floating_point()) continue;
    at::Tensor& average = averages[name];
    average = blended_buffer(average, buffer.detach(), share);
  }
  ++count_;
  latest_ = state.timestamp();
}

void WeightAverage::save_state(SavedState& saved) const {
  saved.values = {{"count", count_}, {"latest", latest_}};
}

void WeightAverage::load_state(const SavedState& saved) {
  saved.values.at("count").get_to(count_);
  saved.values.at("latest").get_to(latest_);
}

}  // namespace tactus::detail
